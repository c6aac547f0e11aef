//go:build !linux

package own

import (
	"errors"

	"github.com/tfpool/tfpool/internal/app/settings"
)

// Start fails: only Linux can serve.
func Start(*settings.Settings, Request) (Response, error) { return Response{}, errors.ErrUnsupported }

func holdTeardownLock() func() { return func() {} }
func awaitTeardowns()          {}
