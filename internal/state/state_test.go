package state

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestDocuments(t *testing.T) {
	dir := Home(t.TempDir()).Dir("a")
	if got, err := Load[[]int](dir, "f"); got != nil || err != nil {
		t.Errorf("an absent file gave %v, %v", got, err)
	}
	if err := Save(dir, "f", []int{7}); err != nil {
		t.Fatal(err)
	}
	if got, err := Load[[]int](dir, "f"); err != nil || (*got)[0] != 7 {
		t.Errorf("read back %v, %v", got, err)
	}

	load := func(content string) error {
		err := dir.Write("f", []byte(content))
		if err == nil {
			_, err = Load[[]int](dir, "f")
		}
		return err
	}
	for _, content := range []string{"", "{", "{}", `{"formatVersion": 1}`, `{"formatVersion": 1, "data": null}`, `{"formatVersion": 1, "data": "x"}`} {
		if err := load(content); !errors.Is(err, ErrDamaged) {
			t.Errorf("%q gave %v", content, err)
		}
	}
	if err := load(`{"formatVersion": 2, "data": "x"}`); err == nil || errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("a later format gave %v", err)
	}
}

// Holders delete the lock's file and folder, which is where two could come to hold it at once.
func TestLockHasOneHolderAndLeavesNothing(t *testing.T) {
	home := Home(t.TempDir())
	var holders atomic.Int32
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for range 200 {
				unlock, err := home.Lock(t.Context(), "a", "test", func(string) {})
				if err != nil {
					t.Error(err)
					return
				}
				if holders.Add(1) != 1 {
					t.Error("two holders")
				}
				_, _ = home.Names() // takes long enough to be overtaken
				holders.Add(-1)
				unlock()
			}
		})
	}
	group.Wait()
	if left, err := os.ReadDir(string(home)); len(left) > 0 || err != nil {
		t.Errorf("left: %v, %v", left, err)
	}
}

func TestWaitingForALockEndsWithTheContext(t *testing.T) {
	home := Home(t.TempDir())
	unlock, err := home.Lock(t.Context(), "a", "devstack up", func(string) { t.Error("a free lock made it wait") })
	if err != nil {
		t.Fatal(err)
	}
	defer unlock()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var holder string
	_, err = home.Lock(ctx, "a", "devstack reset", func(said string) { holder = said; cancel() })
	if !errors.Is(err, context.Canceled) || holder != fmt.Sprint("`devstack up`, process ", os.Getpid()) {
		t.Errorf("got %v, after waiting for %s", err, holder)
	}
}
