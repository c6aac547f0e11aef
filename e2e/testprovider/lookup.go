package main

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// lookup is the test_lookup data source. Like a search, it does not fail if the object is absent.
type lookup struct{}

func (lookup) Metadata(_ context.Context, _ datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = "test_lookup"
}

func (lookup) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema.Attributes = map[string]schema.Attribute{
		"name":  schema.StringAttribute{Required: true},
		"value": schema.StringAttribute{Computed: true},
		"login": schema.StringAttribute{Computed: true},
	}
}

func (lookup) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var m objectModel
	resp.Diagnostics.Append(req.Config.Get(ctx, &m)...)
	c := current.Load().client
	value, err := c.read(m.Name.ValueString())
	if err != nil {
		resp.Diagnostics.AddError("Cannot look up the object", err.Error())
		return
	}
	m.Value, m.Login = types.StringValue(value), types.StringValue(c.login)
	resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
}
