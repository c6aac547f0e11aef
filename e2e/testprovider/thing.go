package main

import (
	"context"
	"os"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/list"
	listschema "github.com/hashicorp/terraform-plugin-framework/list/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// thing is a resource whose only real object is an optional file, to which each
// write appends the value.
type thing struct{ typeName string }

type thingModel struct {
	Name   types.String `tfsdk:"name"`
	Value  types.String `tfsdk:"value"`
	File   types.String `tfsdk:"file"`
	Script types.String `tfsdk:"script"`
	// Label is the provider's, at the end of the last write.
	Label types.String `tfsdk:"label"`
}

var thingSchema = schema.Schema{Attributes: map[string]schema.Attribute{
	"name":   schema.StringAttribute{Required: true},
	"value":  schema.StringAttribute{Optional: true},
	"file":   schema.StringAttribute{Optional: true},
	"script": schema.StringAttribute{Optional: true},
	"label":  schema.StringAttribute{Computed: true},
}}

func (t thing) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = t.typeName
	resp.ResourceBehavior.MutableIdentity = true
}

func (thing) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = thingSchema
}

func (thing) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse) {
	resp.IdentitySchema.Attributes = map[string]identityschema.Attribute{"name": identityschema.StringAttribute{RequiredForImport: true}}
}

func (m thingModel) save(ctx context.Context, state *tfsdk.State, identity *tfsdk.ResourceIdentity, diagnostics *diag.Diagnostics) {
	diagnostics.Append(state.Set(ctx, m)...)
	diagnostics.Append(identity.SetAttribute(ctx, path.Root("name"), m.Name)...)
}

// write saves a partial state if its script is interrupted, as real providers do.
func write(ctx context.Context, plan tfsdk.Plan, state *tfsdk.State, identity *tfsdk.ResourceIdentity, diagnostics *diag.Diagnostics) {
	var m thingModel
	diagnostics.Append(plan.Get(ctx, &m)...)
	perform(ctx, m.Script, diagnostics)
	m.Label = types.StringValue(current.Load().label)
	if diagnostics.HasError() {
		m.Label = types.StringValue("partial")
	} else if name := m.File.ValueString(); name != "" {
		if err := appendTo(name, m.Value.ValueString()); err != nil {
			diagnostics.AddError("Cannot write the file", err.Error())
		}
	}
	m.save(context.WithoutCancel(ctx), state, identity, diagnostics)
}

func appendTo(name, text string) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	_, err = file.WriteString(text)
	return err
}

func (thing) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	write(ctx, req.Plan, &resp.State, resp.Identity, &resp.Diagnostics)
}

func (thing) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	write(ctx, req.Plan, &resp.State, resp.Identity, &resp.Diagnostics)
}

// Read finds a thing only under the label that made it, as a region does a VPC.
func (thing) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var m thingModel
	resp.Diagnostics.Append(req.State.Get(ctx, &m)...)
	label := current.Load().label
	if m.Label.IsNull() {
		m.Label = types.StringValue(label)
	}
	m.save(ctx, &resp.State, resp.Identity, &resp.Diagnostics)
	if m.Label.ValueString() != label && m.Label.ValueString() != "partial" {
		resp.State.RemoveResource(ctx)
	}
}

func (thing) Delete(context.Context, resource.DeleteRequest, *resource.DeleteResponse) {}

func (thing) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	thingModel{Name: types.StringValue(req.ID)}.save(ctx, &resp.State, resp.Identity, &resp.Diagnostics)
}

func (thing) MoveState(context.Context) []resource.StateMover {
	return []resource.StateMover{{
		SourceSchema: &thingSchema,
		StateMover: func(ctx context.Context, req resource.MoveStateRequest, resp *resource.MoveStateResponse) {
			var m thingModel
			resp.Diagnostics.Append(req.SourceState.Get(ctx, &m)...)
			m.save(ctx, &resp.TargetState, resp.TargetIdentity, &resp.Diagnostics)
		},
	}}
}

func (thing) ListResourceConfigSchema(_ context.Context, _ list.ListResourceSchemaRequest, resp *list.ListResourceSchemaResponse) {
	resp.Schema = listschema.Schema{}
}

func (thing) List(ctx context.Context, req list.ListRequest, stream *list.ListResultsStream) {
	stream.Results = func(push func(list.ListResult) bool) {
		for _, name := range []string{"one", "two", "three"} {
			result := req.NewListResult(ctx)
			result.DisplayName = name + " of " + current.Load().label
			result.Diagnostics.Append(result.Identity.SetAttribute(ctx, path.Root("name"), name)...)
			if !push(result) {
				return
			}
		}
	}
}
