package workload

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"
)

const (
	// The engine hangs up sooner than this when the node refuses it.
	refusalTime = 200 * time.Millisecond
	// kube-proxy follows a change within about a second.
	silenceTime = 1500 * time.Millisecond
)

// reach says whether a server is behind a TCP address. That a connection opens says nothing: the engine accepts any on
// a published port, and only then tries the node, which may refuse it or send it to a pod that is gone.
func reach(ctx context.Context, address string) error {
	// A server may ignore the end of its input. Two silences in a row are that, and not an old route.
	for range 2 {
		if silent, err := knock(ctx, address); !silent {
			return err
		}
	}
	return nil
}

// knock takes as proof a greeting, or a server that waits for input and hangs up once there will be none.
func knock(ctx context.Context, address string) (silent bool, err error) {
	dialer := net.Dialer{Timeout: silenceTime}
	connection, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return false, err
	}
	defer connection.Close()
	read := func(patience time.Duration) error {
		_ = connection.SetReadDeadline(time.Now().Add(patience)) // on a closed connection the read fails too
		_, err := connection.Read(make([]byte, 1))
		return err
	}
	if err := read(refusalTime); !errors.Is(err, os.ErrDeadlineExceeded) {
		if err != nil {
			return false, fmt.Errorf("nothing listens behind %s; the server must listen on 0.0.0.0, at the Service's target port", address)
		}
		return false, nil
	}
	if err := connection.(*net.TCPConn).CloseWrite(); err != nil {
		return false, err
	}
	return errors.Is(read(silenceTime), os.ErrDeadlineExceeded), nil
}
