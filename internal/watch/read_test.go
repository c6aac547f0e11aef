//go:build linux && (amd64 || arm64)

package watch

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tfpool/tfpool/internal/limittest"
)

func encodeAddress(text string) []byte {
	network, err := netip.ParseAddrPort(text)
	if err != nil {
		return append(binary.NativeEndian.AppendUint16(nil, unix.AF_UNIX), text...)
	}
	family, flow := uint16(unix.AF_INET), []byte(nil)
	if network.Addr().Is6() {
		family, flow = unix.AF_INET6, make([]byte, 4)
	}
	return slices.Concat(binary.NativeEndian.AppendUint16(nil, family), binary.BigEndian.AppendUint16(nil, network.Port()), flow, network.Addr().AsSlice())
}

// The addresses are only decoded. Nothing connects to them.
func TestAgentsAndMetadataServersAreToldFromOtherServers(t *testing.T) {
	for address, want := range map[string][]string{
		"/run/agent.sock\x00junk": {"/run/agent.sock"},
		"\x00abstract":            {"@abstract"},
		"169.254.1.2:80":          {"the metadata address 169.254.1.2"},
		"[::ffff:169.254.1.2]:80": {"the metadata address 169.254.1.2"},
		"[fd00:ec2::1]:80":        {"the metadata address fd00:ec2::1"},
		"169.254.1.2:53":          nil,
		"192.0.2.1:443":           nil,
		"[::1]:443":               nil,
	} {
		var evidence Evidence
		if noteAgent(parseAddress(encodeAddress(address)))(&evidence); !slices.Equal(evidence.Agents, want) {
			t.Errorf("%q: got %q, want %q", address, evidence.Agents, want)
		}
	}
}

func TestEvidenceIsIncompleteWithOneFileTooMany(t *testing.T) {
	limittest.BothSides(t, "a number of files", maxFiles, 32<<20, func(count int) bool {
		e := Evidence{Files: map[string]File{}}
		for i := range count {
			e.addFile(strconv.Itoa(i), File{})
		}
		e.addFile("0", File{Written: true}) // a known file needs no room
		return !e.Incomplete && e.Files["0"].Written
	})
}

func FuzzParseAddress(f *testing.F) {
	for _, address := range []string{"", "/a", "127.0.0.1:1", "[::1]:2"} {
		f.Add(encodeAddress(address))
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		if path, network := parseAddress(encoded); path != "" && network.IsValid() || len(path) > len(encoded)+1 {
			t.Errorf("got %q and %v", path, network)
		}
	})
}
