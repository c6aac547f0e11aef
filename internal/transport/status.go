package transport

import (
	"encoding/base64"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	statuspb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// Metadata is a call's header or trailer as it is on the wire, without the fields that gRPC itself uses.
type Metadata []hpack.HeaderField

const (
	codeField    = "grpc-status"
	messageField = "grpc-message"
	detailsField = "grpc-status-details-bin"
	typeField    = "content-type"
)

// metadataIn reuses the frame's fields, so read the others first.
func metadataIn(frame *http2.MetaHeadersFrame) Metadata {
	return slices.DeleteFunc(frame.Fields, func(field hpack.HeaderField) bool {
		switch field.Name {
		case codeField, messageField, detailsField, typeField, "te", "user-agent", "grpc-timeout", "grpc-encoding", "grpc-accept-encoding":
			return true
		}
		return field.IsPseudo()
	})
}

func valueIn(frame *http2.MetaHeadersFrame, name string) string {
	if i := slices.IndexFunc(frame.Fields, func(field hpack.HeaderField) bool { return field.Name == name }); i >= 0 {
		return frame.Fields[i].Value
	}
	return ""
}

var errNoStatus = status.Error(codes.Internal, "the call ended without a status")

// statusIn returns nil only if the frame says that the call succeeded.
func statusIn(frame *http2.MetaHeadersFrame) error {
	code, err := strconv.ParseInt(valueIn(frame, codeField), 10, 32)
	if err != nil {
		return errNoStatus
	} else if code == 0 {
		return nil
	}
	var found statuspb.Status
	if details, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(valueIn(frame, detailsField), "=")); err == nil {
		_ = proto.Unmarshal(details, &found)
	}
	found.Code, found.Message = int32(code), valueIn(frame, messageField)
	if decoded, err := url.PathUnescape(found.Message); err == nil {
		found.Message = decoded
	}
	return status.ErrorProto(&found)
}

var success = Metadata{{Name: codeField, Value: "0"}}

func fieldsOf(err error) Metadata {
	if err == nil {
		return success
	}
	given := status.Convert(err).Proto()
	fields := Metadata{{Name: codeField, Value: strconv.Itoa(int(given.Code))}, {Name: messageField, Value: url.PathEscape(given.Message)}}
	if details, err := proto.Marshal(given); err == nil && len(given.Details) > 0 {
		fields = append(fields, hpack.HeaderField{Name: detailsField, Value: base64.RawStdEncoding.EncodeToString(details)})
	}
	return fields
}

func errorOfReset(code http2.ErrCode) error {
	switch code {
	case http2.ErrCodeCancel:
		return errCancelled
	case http2.ErrCodeRefusedStream:
		return errRefused
	}
	return status.Errorf(codes.Internal, "the stream was reset with %s", code)
}

var (
	errCancelled = status.Error(codes.Canceled, "the call was cancelled")
	errRefused   = status.Error(codes.Unavailable, "the connection takes no more calls")
)
