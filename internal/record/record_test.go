package record

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"devstack/internal/secret"
	"devstack/internal/state"
)

func parse(t *testing.T, text string) (doc Document) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &doc); err != nil {
		t.Fatal(err)
	}
	return doc
}

func TestTheReleasedRecordGetsGenerations(t *testing.T) {
	doc := parse(t, `{"id": "a", "renewing": true,
  "given": {"profile": {"etcd": {"enabled": true}, "kcp": {"enabled": true, "workspaces": {"root:a": {}}},
    "workloads": {"db": {"needs": ["etcd"]}, "app": {"needs": ["db", "kcp"]}, "inside": {"workspace": "root:a"}}}},
  "etcd": {"sown": "pod-2", "startedFor": "pod-1"}, "kcp": {"startedFor": {"kcp": "kcp-1", "root:a": "a-1"}}}`)
	var got Generations
	if err := (&Record{Document: doc}).Load(GenerationsKey, &got); err != nil {
		t.Fatal(err)
	}
	for _, want := range [][3]string{{"db", "etcd", "pod-1"}, {"app", "db", "0"}, {"app", "kcp", "kcp-1"}, {"inside", "root:a", "a-1"}} {
		if got[want[0]].Needs[want[1]] != want[2] {
			t.Errorf("want %v in %+v", want, got)
		}
	}
	if !got["app"].ResetPending || got["inside"].ResetPending {
		t.Errorf("got %+v", got)
	}
	saved, err := json.Marshal(doc)
	if again := parse(t, string(saved)); err != nil || !reflect.DeepEqual(again.State[GenerationsKey], doc.State[GenerationsKey]) || again.State["renewing"] != nil {
		t.Errorf("%v: it was saved as %s", err, saved)
	}
}

func TestOnlyListedFieldsComeBackFromANode(t *testing.T) {
	kept, err := parse(t, `{"id": "a", "cluster": {"engine": "host-a", "workers": 2}, "guest": {"context": "host-b"}, "unlisted": "host-c", "etcd": {"sown": "pod-1"},
  "given": {"files": ["host-d"], "profile": {"checks": {"runs": {"exec": ["host-e"]}}}}}`).Recoverable()
	text, _ := json.Marshal(kept)
	if err != nil || strings.Contains(string(text), "host-") || kept.ID != "a" || kept.Cluster.Workers != 2 || kept.State["etcd"] == nil {
		t.Errorf("%v: %s", err, text)
	}
}

func TestADraftWritesNothingUntilItIsCommitted(t *testing.T) {
	files := Files{Home: state.Home(t.TempDir()), Mask: &secret.Mask{}}.Named("shop")
	draft := files.NewDraft(Document{Data: Data{ID: "a"}})
	if err := errors.Join(draft.Save("cache", 1), SaveFile(draft, "cache.json", 2)); err != nil || files.Has("") {
		t.Fatalf("%v; the folder is there: %t", err, files.Has(""))
	}
	if err := draft.Commit(); err != nil {
		t.Fatal(err)
	}
	rec, err := files.Load()
	if err != nil {
		t.Fatal(err)
	}
	if inFile, err := LoadFile[int](rec, "cache.json"); err != nil || *inFile != 2 || string(rec.State["cache"]) != "1" {
		t.Errorf("%v: got %s", err, rec.State)
	}
}
