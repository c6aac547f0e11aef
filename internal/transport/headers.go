package transport

import (
	"encoding/binary"
	"errors"
	"slices"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// Metadata is a call's header or trailer as it is on the wire, without the fields that gRPC itself uses.
type Metadata []hpack.HeaderField

const (
	pathField    = ":path"
	typeField    = "content-type"
	codeField    = "grpc-status"
	messageField = "grpc-message"
	detailsField = "grpc-status-details-bin"
)

// maxHeadersSize is grpc-go's limit too.
const maxHeadersSize = 16 << 20

// headers are a block of fields, which may come in several frames.
type headers struct {
	// last is set if the peer ends its side of the stream with them.
	last bool
	size int

	path, contentType      string
	code, message, details string
	metadata               Metadata
}

func (h *headers) add(field hpack.HeaderField) {
	if h.size += int(field.Size()); h.size > maxHeadersSize {
		return
	}
	switch field.Name {
	case pathField:
		h.path = field.Value
	case typeField:
		h.contentType = field.Value
	case codeField:
		h.code = field.Value
	case messageField:
		h.message = field.Value
	case detailsField:
		h.details = field.Value
	case "te", "user-agent", "grpc-timeout", "grpc-encoding", "grpc-accept-encoding":
	default:
		if !field.IsPseudo() {
			h.metadata = append(h.metadata, field)
		}
	}
}

// fragment is a frame that holds fields.
type fragment interface {
	HeaderBlockFragment() []byte
	HeadersEnded() bool
}

// decode returns the headers once they are complete. They are valid until the next frame.
func (c *conn) decode(frame fragment) (*headers, error) {
	if first, ok := frame.(*http2.HeadersFrame); ok {
		c.headers = headers{last: first.StreamEnded()}
	}
	_, err := c.decoder.Write(frame.HeaderBlockFragment())
	switch {
	case c.headers.size > maxHeadersSize:
		return nil, errors.New("the headers are too large")
	case err != nil || !frame.HeadersEnded():
		return nil, err
	}
	return &c.headers, c.decoder.Close()
}

// writeHeaders sends fields, and ends this side of the stream if they are the last.
// They are not compressed, which on one machine would take longer than it saves.
func (c *conn) writeHeaders(id uint32, last bool, fields ...Metadata) {
	const noTable, literal = 0x20, 0 // RFC 7541, sections 6.3 and 6.2.2
	block := c.payload[:0]
	if !c.wroteHeaders {
		c.wroteHeaders, block = true, append(block, noTable) // so that any limit which the peer sets is kept
	}
	for _, some := range fields {
		for _, field := range some {
			block = appendLiteral(appendLiteral(append(block, literal), field.Name), field.Value)
		}
	}
	c.payload = block
	first := min(len(block), defaultFrameSize)
	_ = c.framer.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: block[:first], EndStream: last, EndHeaders: first == len(block)})
	left := len(block) - first
	for next := range slices.Chunk(block[first:], defaultFrameSize) {
		left -= len(next)
		_ = c.framer.WriteContinuation(id, left == 0, next)
	}
}

func appendLiteral(block []byte, text string) []byte {
	const long = 127 // a length from here on goes on as a varint
	if block = append(block, byte(min(len(text), long))); len(text) >= long {
		block = binary.AppendUvarint(block, uint64(len(text)-long))
	}
	return append(block, text...)
}
