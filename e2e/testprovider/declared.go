package main

import (
	"context"
	"os"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
)

// declared is a resource type that exists only in the state, and whose schema comes from a file.
type declared struct {
	typeName   string
	attributes []string
}

// declaredTypes reads resource-types.txt, if the working directory has one.
// Each line is a type's name, and then its attributes.
func declaredTypes() (all []func() resource.Resource) {
	text, _ := os.ReadFile("resource-types.txt")
	for line := range strings.Lines(string(text)) {
		if words := strings.Fields(line); len(words) > 0 {
			all = append(all, func() resource.Resource { return declared{words[0], words[1:]} })
		}
	}
	return all
}

func (d declared) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = d.typeName
}

func (d declared) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema.Attributes = map[string]schema.Attribute{}
	for _, name := range d.attributes {
		resp.Schema.Attributes[name] = schema.StringAttribute{Optional: true}
	}
}

func (declared) Create(_ context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	resp.State.Raw = req.Plan.Raw
}

func (declared) Update(_ context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	resp.State.Raw = req.Plan.Raw
}

func (declared) Read(context.Context, resource.ReadRequest, *resource.ReadResponse)       {}
func (declared) Delete(context.Context, resource.DeleteRequest, *resource.DeleteResponse) {}
