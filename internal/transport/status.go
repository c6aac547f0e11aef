package transport

import (
	"encoding/base64"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	statuspb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

var errNoStatus = status.Error(codes.Internal, "the call ended without a status")

// status returns nil only if the headers say that the call succeeded.
func (h *headers) status() error {
	code, err := strconv.ParseInt(h.code, 10, 32)
	if err != nil {
		return errNoStatus
	} else if code == 0 {
		return nil
	}
	var found statuspb.Status
	if details, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(h.details, "=")); err == nil {
		_ = proto.Unmarshal(details, &found)
	}
	found.Code, found.Message = int32(code), h.message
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
	found, isStatus := status.FromError(err)
	if !isStatus {
		found = status.FromContextError(err)
	}
	given := found.Proto()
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
