package kind

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestAClusterIsOursOnlyIfEveryNodeHasTheSameMark(t *testing.T) {
	const ours, other = `[{"Destination": "/var"}, {"Destination": "/devstack/stack-abc"}]`, `[{"Destination": "/devstack/stack-xyz"}]`
	for _, c := range []struct {
		mounts []string
		want   string
	}{
		{[]string{ours, ours}, "abc"},
		{[]string{"[]"}, ""},
		{[]string{ours, "[]", ours}, ""},
		{[]string{"[]", ours}, ""},
		{[]string{ours, other}, ""},
	} {
		containers := make([]container, len(c.mounts))
		for i, mounts := range c.mounts {
			if err := json.Unmarshal([]byte(mounts), &containers[i].Mounts); err != nil {
				t.Fatal(err)
			}
		}
		if got := group(containers); len(got) != 1 || got[0].StackID != c.want || len(got[0].Nodes) != len(c.mounts) {
			t.Errorf("%v gave %+v", c.mounts, got)
		}
	}
}

// Published node images have either version of containerd, and another snapshotter on ZFS, Btrfs or rootless engines.
func TestSnapshotter(t *testing.T) {
	for config, want := range map[string]string{
		"version = 2\n[plugins.\"io.containerd.grpc.v1.cri\".containerd]\nsnapshotter = \"native\"\n":                      "--snapshotter=native",
		"[plugins.'io.containerd.cri.v1.images']\nsnapshotter = 'fuse-overlayfs'\n[plugins.'io.containerd.grpc.v1.cri']\n": "--snapshotter=fuse-overlayfs --local",
	} {
		if got, err := importFlagsFor([]byte(config)); strings.Join(got, " ") != want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestAnEmptyListIsNoListInAFingerprint(t *testing.T) {
	image := imageContent{Architecture: "amd64", Layers: []string{"a"}}
	same, rebuilt := image, image
	same.Config.Cmd, rebuilt.Config.Cmd = []string{}, []string{"start"}
	if image.fingerprint() != same.fingerprint() || image.fingerprint() == rebuilt.fingerprint() {
		t.Errorf("%s, %s and %s", image.fingerprint(), same.fingerprint(), rebuilt.fingerprint())
	}
}

func TestPodmansNamesForAnImage(t *testing.T) {
	podman, hex := Engine{}.With(func() string { return Podman }), strings.Repeat("a", 64)
	for image, want := range map[string]string{
		"app":                    "localhost/app:latest docker.io/library/app:latest",
		"docker.io/team/app:v1":  "localhost/team/app:v1 docker.io/team/app:v1",
		"ghcr.io/team/app:v1":    "ghcr.io/team/app:v1",
		"team/app:v1@sha256:HEX": "localhost/team/app@sha256:HEX docker.io/team/app@sha256:HEX localhost/team/app:devstack-sha256-HEX docker.io/team/app:devstack-sha256-HEX",
	} {
		if got := strings.Join(podman.namesFor(strings.ReplaceAll(image, "HEX", hex)), " "); got != strings.ReplaceAll(want, "HEX", hex) {
			t.Errorf("%s: got %s", image, got)
		}
	}
}
