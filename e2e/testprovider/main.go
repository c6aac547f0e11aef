// Command testprovider is a provider that reports on its own process, and
// misbehaves on request. It speaks protocol 5 if its file name has "_v5", else 6.
package main

import (
	"context"
	"log"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

func main() {
	options := providerserver.ServeOpts{Address: "registry.terraform.io/tfpool/test", ProtocolVersion: 6}
	if strings.Contains(filepath.Base(os.Args[0]), "_v5") {
		options.ProtocolVersion = 5
	}
	if err := providerserver.Serve(context.Background(), func() provider.Provider { return testProvider{} }, options); err != nil {
		log.Fatal(err)
	}
	closeSessions()
}

// identity is what Configure leaves behind. As in real providers, a process has only one.
type identity struct {
	label, credentials string
	// client is nil unless the provider block has an endpoint.
	client *client
}

var (
	current    atomic.Pointer[identity]
	configures atomic.Int64
)

type testProvider struct{}

func (testProvider) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName = "test"
}

func (testProvider) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	if os.Getenv("TEST_PROVIDER_LARGE_SCHEMA") != "" {
		resp.Schema.Description = strings.Repeat("x", 300<<10)
	}
	resp.Schema.Attributes = map[string]schema.Attribute{
		"label":            schema.StringAttribute{Optional: true},
		"credentials_file": schema.StringAttribute{Optional: true},
		"endpoint":         schema.StringAttribute{Optional: true},
		"warning":          schema.StringAttribute{Optional: true},
		"outdated":         schema.StringAttribute{Optional: true, DeprecationMessage: "Leave it out."},
		"script":           schema.StringAttribute{Optional: true},
	}
}

func (testProvider) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	var config struct {
		Label           types.String `tfsdk:"label"`
		CredentialsFile types.String `tfsdk:"credentials_file"`
		Endpoint        types.String `tfsdk:"endpoint"`
		Warning         types.String `tfsdk:"warning"`
		Outdated        types.String `tfsdk:"outdated"`
		Script          types.String `tfsdk:"script"`
	}
	resp.Diagnostics.Append(req.Config.Get(ctx, &config)...)
	configures.Add(1)
	perform(ctx, config.Script, &resp.Diagnostics)
	if warning := config.Warning.ValueString(); warning != "" {
		resp.Diagnostics.AddWarning(warning, "")
	}
	who := &identity{label: config.Label.ValueString(), credentials: contentsOf(config.CredentialsFile, &resp.Diagnostics)}
	if endpoint := config.Endpoint.ValueString(); endpoint != "" {
		var err error
		if who.client, err = logIn(ctx, endpoint, who.credentials); err != nil {
			resp.Diagnostics.AddError("Cannot log in", err.Error())
		}
	}
	current.Store(who)
}

func (testProvider) Resources(context.Context) []func() resource.Resource {
	return append(declaredTypes(),
		func() resource.Resource { return thing{"test_thing"} },
		func() resource.Resource { return thing{"test_old_thing"} },
		func() resource.Resource { return object{} },
	)
}

func (testProvider) ListResources(context.Context) []func() list.ListResource {
	return []func() list.ListResource{func() list.ListResource { return thing{"test_thing"} }}
}

func (testProvider) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{
		func() datasource.DataSource { return processReport{} },
		func() datasource.DataSource { return lookup{} },
	}
}

func (testProvider) EphemeralResources(context.Context) []func() ephemeral.EphemeralResource {
	return []func() ephemeral.EphemeralResource{func() ephemeral.EphemeralResource { return token{} }}
}

func (testProvider) Functions(context.Context) []func() function.Function {
	return []func() function.Function{func() function.Function { return shout{} }}
}

func (testProvider) Actions(context.Context) []func() action.Action {
	return []func() action.Action{func() action.Action { return announce{} }}
}
