package main

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/action/schema"
)

// announce is the test_announce action, which streams two events.
type announce struct{}

func (announce) Metadata(_ context.Context, _ action.MetadataRequest, resp *action.MetadataResponse) {
	resp.TypeName = "test_announce"
}

func (announce) Schema(_ context.Context, _ action.SchemaRequest, resp *action.SchemaResponse) {
	resp.Schema = schema.Schema{}
}

func (announce) Invoke(_ context.Context, _ action.InvokeRequest, resp *action.InvokeResponse) {
	for _, word := range []string{"hello", "goodbye"} {
		resp.SendProgress(action.InvokeProgressEvent{Message: word + " from " + current.Load().label})
	}
}
