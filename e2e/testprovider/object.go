package main

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/tfpool/tfpool/e2e/testprovider/cloud"
)

// object is the test_object resource, which lives in the cloud.
type object struct{}

type objectModel struct {
	Name  types.String `tfsdk:"name"`
	Value types.String `tfsdk:"value"`
	Login types.String `tfsdk:"login"`
}

func (object) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = "test_object"
}

func (object) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema.Attributes = map[string]schema.Attribute{
		"name":  schema.StringAttribute{Required: true},
		"value": schema.StringAttribute{Required: true},
		"login": schema.StringAttribute{Computed: true},
	}
}

func (object) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	putObject(ctx, req.Plan, &resp.State, &resp.Diagnostics)
}

func (object) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	putObject(ctx, req.Plan, &resp.State, &resp.Diagnostics)
}

func putObject(ctx context.Context, plan tfsdk.Plan, state *tfsdk.State, diagnostics *diag.Diagnostics) {
	var m objectModel
	diagnostics.Append(plan.Get(ctx, &m)...)
	c := current.Load().client
	if err := c.write(m.Name.ValueString(), m.Value.ValueString()); err != nil {
		diagnostics.AddError("Cannot write the object", err.Error())
		return
	}
	m.Login = types.StringValue(c.login)
	diagnostics.Append(state.Set(ctx, m)...)
}

// Read takes an expired token for "not found", as Vault's provider does.
func (object) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var m objectModel
	resp.Diagnostics.Append(req.State.Get(ctx, &m)...)
	c := current.Load().client
	switch value, err := c.read(m.Name.ValueString()); {
	case errors.Is(err, errExpired), value == cloud.Absent:
		resp.State.RemoveResource(ctx)
	case err != nil:
		resp.Diagnostics.AddError("Cannot read the object", err.Error())
	default:
		m.Value, m.Login = types.StringValue(value), types.StringValue(c.login)
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

func (object) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var m objectModel
	resp.Diagnostics.Append(req.State.Get(ctx, &m)...)
	if err := current.Load().client.write(m.Name.ValueString(), cloud.Absent); err != nil {
		resp.Diagnostics.AddError("Cannot delete the object", err.Error())
	}
}
