package serving

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

// call sends the text to a new server, and returns all that it says before it hangs up.
func call(ctx context.Context, t *testing.T, server Server, request string) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(ctx)
	ended := make(chan error)
	go func() { ended <- server.Serve(ctx, listener) }()
	defer func() {
		stop()
		if err := <-ended; err != nil {
			t.Error(err)
		}
	}()
	connection, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer connection.Close()
	if _, err := io.WriteString(connection, request); err != nil {
		t.Fatal(err)
	}
	answer, _ := io.ReadAll(connection) // a server that hangs up on unread data resets the connection
	return string(answer)
}

var echo = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	fmt.Fprintf(w, "%s, %v", body, err)
})

const post = "POST / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: 4\r\n"

func TestAClientThatStallsIsHungUpOn(t *testing.T) {
	impatient := Server{Handler: echo, ReadPatience: 200 * time.Millisecond}
	for _, request := range []string{"", post, post + "\r\nab"} {
		if answer := call(t.Context(), t, impatient, request); strings.Contains(answer, "<nil>") {
			t.Errorf("%q is taken for whole: %s", request, answer)
		}
	}
}

func TestHeadersHaveALimit(t *testing.T) {
	for size, want := range map[int]string{maxHeaderBytes - 200: "abcd, <nil>", maxHeaderBytes + 8<<10: " 431 "} {
		if answer := call(t.Context(), t, Server{Handler: echo}, post+"Filler: "+strings.Repeat("x", size)+"\r\n\r\nabcd"); !strings.Contains(answer, want) {
			t.Errorf("%d bytes get %q, want %q", size, answer, want)
		}
	}
}

func TestAnAnswerThatTakesTooLongIsCutOff(t *testing.T) {
	endless := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write([]byte("more"))
		}
	})
	if answer := call(t.Context(), t, Server{Handler: endless, AnswerPatience: 10 * time.Millisecond}, post+"\r\nabcd"); strings.HasSuffix(answer, "\r\n0\r\n\r\n") {
		t.Error("the answer ends as if it were whole")
	}
}

func TestACallInFlightIsFinishedWhenTheServerStops(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	stopping := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		stop()
		// The server has begun to stop once it takes no more connections.
		for address := r.Context().Value(http.LocalAddrContextKey).(net.Addr).String(); ; {
			other, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
			if err != nil {
				break
			}
			other.Close()
		}
		echo(w, r)
	})
	if answer := call(ctx, t, Server{Handler: stopping, Grace: time.Minute}, post+"\r\nabcd"); !strings.Contains(answer, "abcd, <nil>") {
		t.Errorf("got %q", answer)
	}
}
