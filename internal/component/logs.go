package component

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"devstack/internal/kube"
	"devstack/internal/kube/describe"
)

// Logs copies the logs of the named services to out, with those of the pods that operators run for them. No name
// stands for all.
func (l List) Logs(ctx context.Context, client *kube.Client, names []string, options describe.LogOptions, out io.Writer) error {
	for _, name := range names {
		if _, err := l.Service(name); err != nil {
			return err
		}
	}
	chosen := l.Services().Where(func(s Spec) bool { return len(names) == 0 || slices.Contains(names, s.Name) })
	options.Prefix = len(names) == 0 || len(chosen) > 1
	hasOutput := false
	for _, c := range chosen {
		if keeper, ok := c.(OutputKeeper); ok && !options.Previous {
			hasOutput = true
			if err := writeOutput(keeper, c.Spec().Name, options, out); err != nil {
				return err
			}
		}
	}
	pods, err := l.PodsOf(ctx, client, chosen)
	if err == nil {
		err = describe.Logs(ctx, client, pods, options, out)
	}
	if err == nil || hasOutput && errors.Is(err, describe.ErrNoLogs) {
		return nil
	}
	return fmt.Errorf("the logs of %s: %w", strings.Join(chosen.Names(), ", "), err)
}

func writeOutput(keeper OutputKeeper, name string, options describe.LogOptions, out io.Writer) error {
	output, err := keeper.Output()
	lines, prefix := slices.Collect(strings.Lines(output)), ""
	if options.Tail != nil {
		lines = lines[max(0, len(lines)-int(*options.Tail)):]
	}
	if options.Prefix {
		prefix = "[" + name + "] "
	}
	for _, line := range lines {
		if err == nil {
			_, err = io.WriteString(out, prefix+strings.TrimSuffix(line, "\n")+"\n")
		}
	}
	return err
}

// PodsOf is Pods for each of some components, with the objects that operators have made for them.
func (l List) PodsOf(ctx context.Context, client *kube.Client, chosen List) (sets []kube.ObjectSet, err error) {
	for _, spec := range chosen.Specs() {
		pods, err := client.WithDerived(ctx, l.Pods(spec))
		if err != nil {
			return nil, err
		}
		sets = append(sets, pods)
	}
	return sets, nil
}
