package main

import (
	"context"
	"encoding/json"
	"os"
	"strings"
	"sync"
	"syscall"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/tfpool/tfpool/e2e/internal/report"
)

var umask = func() int {
	mask := syscall.Umask(0)
	syscall.Umask(mask)
	return mask
}()

var readCache = struct {
	sync.Mutex
	files map[string]string
}{files: map[string]string{}}

// processReport is the test_process data source.
type processReport struct{}

func (processReport) Metadata(_ context.Context, _ datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = "test_process"
}

func (processReport) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema.Attributes = map[string]schema.Attribute{
		"script":      schema.StringAttribute{Optional: true},
		"file":        schema.StringAttribute{Optional: true},
		"cached_file": schema.StringAttribute{Optional: true},
		"output_file": schema.StringAttribute{Optional: true},
		"report":      schema.StringAttribute{Computed: true},
	}
}

// ValidateConfig performs a script that begins with "validating".
func (processReport) ValidateConfig(ctx context.Context, req datasource.ValidateConfigRequest, resp *datasource.ValidateConfigResponse) {
	var script types.String
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("script"), &script)...)
	if steps, ok := strings.CutPrefix(script.ValueString(), "validating "); ok {
		perform(ctx, types.StringValue(steps), &resp.Diagnostics)
	}
}

func (processReport) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var data struct {
		Script     types.String `tfsdk:"script"`
		File       types.String `tfsdk:"file"`
		CachedFile types.String `tfsdk:"cached_file"`
		OutputFile types.String `tfsdk:"output_file"`
		Report     types.String `tfsdk:"report"`
	}
	resp.Diagnostics.Append(req.Config.Get(ctx, &data)...)
	perform(ctx, data.Script, &resp.Diagnostics)

	readCache.Lock()
	cached, ok := readCache.files[data.CachedFile.ValueString()]
	if !ok {
		cached = contentsOf(data.CachedFile, &resp.Diagnostics)
		readCache.files[data.CachedFile.ValueString()] = cached
	}
	readCache.Unlock()

	if name := data.OutputFile.ValueString(); name != "" {
		if err := os.WriteFile(name, []byte("output"), 0o666); err != nil {
			resp.Diagnostics.AddError("Cannot write the file", err.Error())
		}
	}

	dir, _ := os.Getwd()
	who := current.Load()
	encoded, _ := json.Marshal(report.Process{
		Pid: os.Getpid(), Dir: dir, Umask: umask, Env: os.Environ(), Configures: int(configures.Load()),
		Label: who.label, Credentials: who.credentials, File: contentsOf(data.File, &resp.Diagnostics), CachedFile: cached,
	})
	data.Report = types.StringValue(string(encoded))
	resp.Diagnostics.Append(resp.State.Set(ctx, data)...)
}
