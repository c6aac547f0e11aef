//go:build !race

package proxy_test

import (
	"bytes"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tfpool/tfpool/internal/transport"
	"github.com/tfpool/tfpool/proxy"
)

func TestTheLargestMessagePassesAndOneByteMoreDoesNot(t *testing.T) {
	c := serve(t, 5, proxy.Config{}).configured(nil)
	request := make([]byte, transport.MaxMessageSize+1)
	if a := c.call("ReadResource", request[1:]); len(a.Messages) != 1 || !bytes.Equal(a.Messages[0], request[1:]) {
		t.Errorf("256 MiB did not come back: %v %s", a.Code, a.Error)
	}
	if a := c.call("ReadResource", request); a.Code != codes.ResourceExhausted {
		t.Errorf("one byte more: %v %s", a.Code, a.Error)
	}
}
