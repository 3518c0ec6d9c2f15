//go:build unix

// Bench runs devstack and a baseline in turn on the same images, and prints medians, ranges and ratios. scripts/bench
// gives it an engine, and devstack, kind and kubectl on PATH.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	// From a stack's first answer until it counts as idle.
	settleTime  = 15 * time.Second
	stallFactor = 1.3
	mostNodes   = 6
	worstOf     = 20
)

// The last two are not taken unless they are named. idle is the first part of default, for a quick look.
var groups = []string{"default", noDelay, "kcp", "restore", "nsq", "edit", "nodes", "idle", "worst"}

// noDelay has the baseline set the pod network up by itself, as devstack always does.
const noDelay = "no-delay"

func main() {
	log.SetFlags(0)
	pairs := flag.Int("pairs", 5, "how many times each side runs")
	only := flag.String("only", strings.Join(groups[:len(groups)-2], ","), "the groups of measures to take, of "+strings.Join(groups, ", "))
	asJSON := flag.String("json", "", "write the JSON to this file, and not after the table")
	script := flag.String("baseline", "test/bench/baseline/stack", "the baseline's script")
	seeded := flag.String("seeded", "examples/kcp-tests/devstack.yaml", "the profile for the group restore")
	flag.Parse()
	chosen := strings.Split(*only, ",")
	if *pairs < 1 || flag.NArg() > 0 || slices.ContainsFunc(chosen, func(g string) bool { return !slices.Contains(groups, g) }) {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(&bench{script: *script, seeded: *seeded, samples: map[series][]float64{}}, *pairs, chosen, *asJSON); err != nil {
		log.Fatal(err)
	}
}

func run(b *bench, pairs int, chosen []string, jsonFile string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "devstack-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b.dir = dir
	if err = b.getImages(ctx); err != nil {
		return err
	}
	for _, group := range chosen {
		if err = b.group(ctx, group, pairs); err != nil {
			break
		}
	}
	// What was measured before a failure is still worth having.
	return errors.Join(err, b.print(pairs, jsonFile))
}

func (b *bench) group(ctx context.Context, group string, pairs int) error {
	switch group {
	case "restore":
		return b.session(ctx, ours, "up with seeds", "kcp", func(ctx context.Context, s *subject) error { return b.resetKCP(ctx, s, pairs) }, "--profile", b.seeded)
	case "edit":
		return b.editGroup(ctx, pairs)
	case "worst":
		return b.repeatStarts(ctx)
	case "nodes":
		for nodes := 1; nodes <= mostNodes; nodes++ {
			if err := b.session(ctx, ours, fmt.Sprint("up, nodes: ", nodes), "default", nil, "--set", fmt.Sprint("cluster.workers=", nodes-1)); err != nil {
				return err
			}
		}
		return nil
	}
	name, more := "up --profile "+group, (func(context.Context, *subject) error)(nil)
	switch group {
	case "default":
		name, more = firstUp, b.useStack
	case noDelay:
		name = "first up, no network delay"
	case "idle":
		name, more, group = firstUp, b.leaveIdle, "default"
	}
	sides := []side{baseline, ours}
	for range pairs {
		for _, side := range sides {
			err := b.session(ctx, side, name, group, more)
			if side == baseline && errors.Is(err, errNeverServed) {
				log.Printf("%v; it gets one more try, and this wait does not count", err)
				err = b.session(ctx, side, name, group, more)
			}
			if err != nil {
				return err
			}
		}
		slices.Reverse(sides) // so that neither always finds the caches as the other left them
	}
	return nil
}

// session makes a stack, lets more use it, and removes it whatever happens.
func (b *bench) session(ctx context.Context, side side, name, profile string, more func(context.Context, *subject) error, flags ...string) (err error) {
	s, err := b.newSubject(ctx, side, profile)
	if err != nil {
		return err
	}
	defer func() {
		started := time.Now()
		if err = errors.Join(err, s.do(context.WithoutCancel(ctx), "down")); err == nil && more != nil {
			b.add(side, "down", time.Since(started).Seconds())
		}
	}()
	up := []string{"up", profile}
	if side == ours {
		if profile == noDelay {
			profile = "default"
		}
		up = append([]string{"up", "--profile", profile}, flags...)
	}
	if err := b.timed(ctx, s, name, up...); err != nil || more == nil {
		return err
	}
	return more(ctx, s)
}

func (b *bench) leaveIdle(ctx context.Context, s *subject) error {
	if s.side == ours {
		b.add(ours, "devstack's peak memory", s.peakMiB)
	}
	select {
	case <-time.After(settleTime):
	case <-ctx.Done():
	}
	memory, cpu, err := s.idle(ctx)
	if err != nil {
		return err
	}
	b.add(s.side, idleMemory, memory)
	b.add(s.side, "idle CPU", cpu)
	if memory, err = s.anonymousMiB(ctx); err == nil {
		b.add(s.side, "idle processes' memory", memory)
	}
	return err
}

func (b *bench) useStack(ctx context.Context, s *subject) error {
	if err := b.leaveIdle(ctx, s); err != nil {
		return err
	}
	steps, resume := [][]string{{reset, "reset"}}, "resume"
	if s.side == ours {
		steps, resume = append(steps, []string{resetInPlace, "reset", "--in-place"}, []string{secondUp, "up"}), "up"
		started := time.Now()
		if err := s.do(ctx, "version"); err != nil {
			return err
		}
		b.add(ours, "devstack's start-up", time.Since(started).Seconds())
	}
	for _, step := range steps {
		if err := b.timed(ctx, s, step[0], step[1:]...); err != nil {
			return err
		}
	}
	if err := s.do(ctx, "stop"); err != nil {
		return err
	}
	return b.timed(ctx, s, resumed, resume)
}

// repeatStarts is for the slowest run, which a few would not show.
func (b *bench) repeatStarts(ctx context.Context) error {
	for range worstOf {
		err := b.session(ctx, ours, firstUp, "default", func(ctx context.Context, s *subject) error {
			if err := s.do(ctx, "stop"); err != nil {
				return err
			}
			return b.timed(ctx, s, resumed, "up")
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// timed stops the clock when an outside client has written a new record and resolved it.
func (b *bench) timed(ctx context.Context, s *subject, name string, args ...string) error {
	started := time.Now()
	err := s.do(ctx, args...)
	untilExit := time.Since(started).Seconds()
	if err == nil {
		err = s.serves(ctx)
	}
	if err != nil {
		return fmt.Errorf("%s, %s: %w", s.side, name, err)
	}
	took := time.Since(started).Seconds()
	if earlier := spreadOf(b.samples[series{s.side, name}]); s.side == ours && earlier != nil && took > stallFactor*earlier.Median {
		log.Printf("this run was slow: %.1f s for the command, and %.1f s more until the client's answer. Its steps were:\n%s", untilExit, took-untilExit, s.output)
	}
	b.add(s.side, name, took)
	return nil
}
