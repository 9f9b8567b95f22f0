//go:build conformance

package conformance

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/internal/child"
)

// puppet is a program that makes one call of a client library for each line
// that it reads, and judges nothing. Words are parted by one space, and payloads
// are in base 64. A line begins with a new number, which names what it makes.
//
//	N client URL
//	N producer CLIENT TOPIC NAME PARTITION BATCH_MILLIS CHUNK_BYTES   "-" or 0 for none
//	N subscribe CLIENT TOPIC NAME TYPE BATCH_INDEX_ACKS ACK_RECEIPTS
//	N read CLIENT TOPIC
//	N listen CONSUMER_OR_READER
//	N send PRODUCER PAYLOAD
//	N flush PRODUCER
//	N ack CONSUMER MESSAGE
//	N cumulative CONSUMER MESSAGE
//	N close CONSUMER
//
// It prints these lines, on either output. Any other is its library's log.
//
//	> ok N
//	> failed N CAUSE
//	> message CONSUMER_OR_READER MESSAGE ID PAYLOAD
//	> reconnected PRODUCER_NAME   before the receipt of anything that it then sent again
type puppet struct {
	ctx  context.Context // ends with the program, and has the cause
	kill func()

	writing sync.Mutex
	input   io.Writer

	mu         sync.Mutex
	calls      int
	answers    map[string]func(error) // by number
	inboxes    map[string]*inbox      // by consumer or reader
	reconnects map[string]func()      // by producer's name
}

// startPuppet starts one that is killed when t ends.
func startPuppet(t *testing.T, program string, args ...string) *puppet {
	t.Helper()
	ctx, cancel := context.WithCancelCause(context.Background())
	p := &puppet{ctx: ctx, kill: func() { cancel(nil) }, answers: map[string]func(error){}, inboxes: map[string]*inbox{}, reconnects: map[string]func(){}}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.SysProcAttr = child.DiesWithParent()
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	stderr, err := cmd.StderrPipe()
	require.NoError(t, err)
	p.input, err = cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())

	logged, complained := make(chan []string), make(chan []string)
	go func() { complained <- p.follow(stderr) }()
	go func() {
		log := append(p.follow(stdout), <-complained...)
		_ = cmd.Wait() // the outcome is in ProcessState
		cancel(fmt.Errorf("%s ended: %v", program, cmd.ProcessState))
		logged <- log
	}()
	t.Cleanup(func() {
		p.kill()
		if log := <-logged; t.Failed() {
			t.Logf("the end of the client's log:\n%s", strings.Join(log[max(0, len(log)-*logLines):], "\n"))
		}
	})
	return p
}

// follow acts on what the program prints until it ends, and returns its log.
func (p *puppet) follow(output io.Reader) (log []string) {
	for lines := bufio.NewReader(output); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return log
		}
		event, ours := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "> ")
		if !ours {
			log = append(log, event)
			// The Python client tells of a producer's connections only in its log.
			if before, _, found := strings.Cut(event, "] Created producer on broker"); found {
				p.reconnected(before[strings.LastIndex(before, " ")+1:])
			}
			continue
		}
		kind, rest := cutWord(event)
		subject, rest := cutWord(rest)
		switch kind {
		case "ok":
			p.answer(subject, nil)
		case "failed":
			p.answer(subject, errors.New(rest))
		case "message":
			p.inbox(subject).put(rest)
		case "reconnected":
			p.reconnected(subject)
		}
	}
}

func (p *puppet) answer(number string, err error) {
	p.mu.Lock()
	done := p.answers[number]
	delete(p.answers, number)
	p.mu.Unlock()
	done(err)
}

func (p *puppet) reconnected(producer string) {
	p.mu.Lock()
	tell := p.reconnects[producer]
	p.mu.Unlock()
	if tell != nil {
		tell()
	}
}

func (p *puppet) onReconnect(producer string, tell func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reconnects[producer] = tell
}

func (p *puppet) inbox(source string) *inbox {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.inboxes[source] == nil {
		p.inboxes[source] = &inbox{arrived: make(chan struct{}, 1)}
	}
	return p.inboxes[source]
}

// begin starts a call and returns its number. done must not block.
func (p *puppet) begin(done func(error), words ...string) string {
	p.mu.Lock()
	p.calls++
	number := strconv.Itoa(p.calls)
	p.answers[number] = done
	p.mu.Unlock()

	p.writing.Lock()
	defer p.writing.Unlock()
	if _, err := io.WriteString(p.input, number+" "+strings.Join(words, " ")+"\n"); err != nil {
		p.answer(number, err)
	}
	return number
}

// call is begin that waits for the answer. The library's own timeouts bound that.
func (p *puppet) call(words ...string) (string, error) {
	answer := make(chan error, 1)
	number := p.begin(func(err error) { answer <- err }, words...)
	select {
	case err := <-answer:
		return number, err
	case <-p.ctx.Done():
		return "", context.Cause(p.ctx)
	}
}

// inbox has no limit, so that a message that nobody takes holds up no answer.
type inbox struct {
	mu      sync.Mutex
	lines   []string
	arrived chan struct{}
}

func (b *inbox) put(line string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lines = append(b.lines, line)
	select {
	case b.arrived <- struct{}{}:
	default:
	}
}

func (b *inbox) take() (line string, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if ok = len(b.lines) > 0; ok {
		line, b.lines = b.lines[0], b.lines[1:]
	}
	return line, ok
}
