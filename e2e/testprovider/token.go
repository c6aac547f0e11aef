package main

import (
	"context"
	"os"
	"strconv"

	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// token is the test_token ephemeral resource. Only the process that opened one can close it.
type token struct{}

func (token) Metadata(_ context.Context, _ ephemeral.MetadataRequest, resp *ephemeral.MetadataResponse) {
	resp.TypeName = "test_token"
}

func (token) Schema(_ context.Context, _ ephemeral.SchemaRequest, resp *ephemeral.SchemaResponse) {
	resp.Schema.Attributes = map[string]schema.Attribute{
		"script": schema.StringAttribute{Optional: true},
		"value":  schema.StringAttribute{Computed: true},
	}
}

func (token) Open(ctx context.Context, req ephemeral.OpenRequest, resp *ephemeral.OpenResponse) {
	var script types.String
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("script"), &script)...)
	perform(ctx, script, &resp.Diagnostics)
	resp.Diagnostics.Append(resp.Result.SetAttribute(ctx, path.Root("value"), "token of "+current.Load().label)...)
	resp.Diagnostics.Append(resp.Private.SetKey(ctx, "pid", []byte(strconv.Itoa(os.Getpid())))...)
}

func (token) Close(ctx context.Context, req ephemeral.CloseRequest, resp *ephemeral.CloseResponse) {
	if opener, _ := req.Private.GetKey(ctx, "pid"); string(opener) != strconv.Itoa(os.Getpid()) {
		resp.Diagnostics.AddError("Closed by another process", "")
	}
}
