package consensus

import (
	"errors"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func TestAcceptedStreamMayIdleOnlyBetweenRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		stream := &acceptedStream{tiedStream: streamLayer{ctx: t.Context()}.tie(near)}
		one := make([]byte, 1)
		go func() {
			_, _ = far.Write([]byte{1})
			_, _ = far.Read(make([]byte, 1))
			time.Sleep(time.Hour) // on the test's fake clock
			_, _ = far.Write([]byte{2})
		}()
		_, first := stream.Read(one)
		_, reply := stream.Write(one)
		_, second := stream.Read(one)
		if err := errors.Join(first, reply, second); err != nil {
			t.Fatal(err)
		}
		if _, err := stream.Read(one); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("the rest of a request that never comes: %v", err)
		}
	})
}
