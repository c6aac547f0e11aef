package transport_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/tfpool/tfpool/internal/transport/transporttest"
)

// echo returns each message and the metadata "text-bin", and ends with the status "code".
func echo(stream grpc.ServerStream) error {
	md, _ := metadata.FromIncomingContext(stream.Context())
	text := md.Get("text-bin")[0]
	_ = stream.SetHeader(metadata.Pairs("header-bin", text))
	stream.SetTrailer(metadata.Pairs("trailer-bin", text, "trailer-bin", "again"))
	for {
		var message []byte
		if err := stream.RecvMsg(&message); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		} else if err := stream.SendMsg(message); err != nil {
			return err
		}
	}
	code, _ := strconv.Atoi(md.Get("code")[0])
	result, _ := status.New(codes.Code(code), text).WithDetails(wrapperspb.String("a detail"))
	return result.Err()
}

// exchange makes a call that the seed chooses, and returns all that a caller can see of it.
func exchange(ctx context.Context, conn *grpc.ClientConn, seed uint64) string {
	random := rand.New(rand.NewPCG(seed, 0))
	// The sizes lie around those of a literal's short length, a frame, and a first window.
	size := func() int {
		return max(0, []int{0, 0, 127, 16384 - 5, 65535 - 5, 300_000}[random.IntN(6)]+random.IntN(5)-2)
	}
	text := strings.Repeat("a%20 é\n+/", 10_000)[:min(size(), 40_000)]
	code := []codes.Code{codes.OK, codes.OK, codes.Unimplemented, codes.Unavailable}[random.IntN(4)]
	ctx = metadata.AppendToOutgoingContext(ctx, "text-bin", strings.ToValidUTF8(text, ""), "code", strconv.Itoa(int(code)))
	stream, err := transporttest.Open(ctx, conn, path)
	if err != nil {
		return err.Error()
	}
	go func() {
		for range random.IntN(4) {
			message := make([]byte, size())
			_, _ = rand.NewChaCha8([32]byte{byte(random.Int())}).Read(message)
			_ = stream.SendMsg(message)
		}
		_ = stream.CloseSend()
	}()
	var seen strings.Builder
	for err == nil {
		var message []byte
		if err = stream.RecvMsg(&message); err == nil {
			fmt.Fprintf(&seen, "%d bytes %x, ", len(message), sha256.Sum256(message))
		}
	}
	header, _ := stream.Header()
	return fmt.Sprint(seen.String(), status.Convert(err).Details(), err, map[string][]string(header), map[string][]string(stream.Trailer()))
}

func TestARelayChangesNothingThatACallerCanSee(t *testing.T) {
	for name, options := range map[string][]grpc.ServerOption{
		"a usual server":        nil,
		"two calls at once":     {grpc.MaxConcurrentStreams(2)},
		"a fixed, small window": {grpc.StaticStreamWindowSize(1 << 16), grpc.StaticConnWindowSize(1 << 16), grpc.HeaderTableSize(0)},
	} {
		_, socket := serveGRPC(t, echo, options...)
		direct, relayed := dialGRPC(t, socket), dialGRPC(t, relayTo(t, socket))
		var calls sync.WaitGroup
		for seed := range uint64(30) {
			calls.Go(func() {
				if got, want := exchange(t.Context(), relayed, seed), exchange(t.Context(), direct, seed); got != want || !strings.Contains(got, "again") {
					t.Errorf("%s, seed %d:\nrelayed: %.400q\ndirect:  %.400q", name, seed, got, want)
				}
			})
		}
		calls.Wait()
	}
}

func TestACallerThatGivesUpCancelsTheBackendsCall(t *testing.T) {
	for _, how := range []string{"cancels", "has a deadline", "disconnects"} {
		arrived, cancelled := make(chan struct{}), make(chan struct{})
		_, socket := serveGRPC(t, func(stream grpc.ServerStream) error {
			close(arrived)
			<-stream.Context().Done()
			close(cancelled)
			return nil
		})
		conn, limit := dialGRPC(t, relayTo(t, socket)), time.Hour
		if how == "has a deadline" {
			limit = time.Second
		}
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		_, err := transporttest.Open(ctx, conn, path)
		check(t, err)
		switch <-arrived; how {
		case "cancels":
			cancel()
		case "disconnects":
			check(t, conn.Close())
		}
		<-cancelled
		cancel()
	}
}

func TestACallerThatDoesNotReadHoldsUpOnlyItsOwnStream(t *testing.T) {
	const messages, mostAhead = 48, 36 // MiB. The relay and the caller each have a window of up to 16.
	var sent atomic.Int32
	_, socket := serveGRPC(t, func(stream grpc.ServerStream) error {
		if md, _ := metadata.FromIncomingContext(stream.Context()); md.Get("code") != nil {
			return echo(stream)
		}
		for range messages {
			if err := stream.SendMsg(make([]byte, 1<<20)); err != nil {
				return err
			}
			sent.Add(1)
		}
		return nil
	})
	conn := dialGRPC(t, relayTo(t, socket))
	stream, err := transporttest.Open(t.Context(), conn, path)
	check(t, err)
	for before := int32(0); before == 0 || before != sent.Load(); time.Sleep(200 * time.Millisecond) {
		before = sent.Load()
	}
	if seen := exchange(t.Context(), conn, 1); !strings.Contains(seen, "again") {
		t.Errorf("another call: %.200s", seen)
	}
	if sent.Load() > mostAhead {
		t.Errorf("%d MiB were sent to a caller that read nothing", sent.Load())
	}
	for range messages {
		check(t, stream.RecvMsg(new([]byte)))
	}
	if err := stream.RecvMsg(new([]byte)); !errors.Is(err, io.EOF) {
		t.Errorf("it ended with %v", err)
	}
}
