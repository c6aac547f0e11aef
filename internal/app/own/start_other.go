//go:build !linux

package own

import (
	"errors"

	"github.com/tfpool/tfpool/internal/app/settings"
	"github.com/tfpool/tfpool/internal/sharing"
)

// Start fails: only Linux can serve.
func Start(*settings.Settings, Request) (Response, error) { return Response{}, errors.ErrUnsupported }

func holdTeardownLock([]sharing.Referral) func() { return func() {} }
func awaitTeardowns([]sharing.Referral)          {}
