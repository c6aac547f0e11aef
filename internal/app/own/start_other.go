//go:build !linux

package own

import (
	"errors"

	"github.com/tfpool/tfpool/internal/app/settings"
	"github.com/tfpool/tfpool/internal/workspace"
)

// Start fails: only Linux can serve.
func Start(*settings.Settings, Request) (Response, error) { return Response{}, errors.ErrUnsupported }

func holdTeardownLock(Request) func() { return func() {} }

// AwaitTeardowns returns at once.
func AwaitTeardowns([]workspace.Candidate) {}
