package profile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"devstack/profiles"
)

const (
	extendsKey  = "extends"
	maxFileSize = 1 << 20
	maxLayers   = 200
)

// Input is what a user asks for: profiles, merged left to right, and then assignments.
type Input struct {
	// Profiles are built-in names or paths.
	Profiles []string `json:"profiles"`
	// Set holds path=value assignments.
	Set []string `json:"set,omitempty"`
}

// Loaded is a valid profile with its defaults, and where it came from.
type Loaded struct {
	Profile Profile `json:"profile"`
	// Input has absolute paths, so that it loads again from any folder.
	Input Input `json:"input"`
	// Files are all that were read, through extends too.
	Files []string `json:"files,omitempty"`
}

// Load reads, merges and validates. Its error is of type Problems.
func Load(input Input, lookupEnv func(string) (string, bool)) (Loaded, error) {
	l := loader{lookupEnv: lookupEnv}
	tree, sources := l.layers(input)
	if len(l.problems) > 0 {
		return Loaded{}, l.problems
	}
	p := Profile{Etcd: Etcd{Enabled: true}}
	l.decode("", tree, &p)
	resolve(&p, tree, &l.problems)
	if len(l.problems) > 0 {
		return Loaded{}, l.problems
	}
	return Loaded{Profile: p, Input: Input{Profiles: sources, Set: input.Set}, Files: l.files}, nil
}

// NameIn returns the stack name that the input gives, if any. Mistakes in other fields do not matter to it, so that a
// half-edited file does not stand in the way of reset or down.
func NameIn(input Input, lookupEnv func(string) (string, bool)) (string, error) {
	l := loader{lookupEnv: lookupEnv}
	tree, _ := l.layers(input)
	var name string
	if n := tree.find("name"); n != nil {
		l.decode("name", n, &name)
	}
	if len(l.problems) > 0 {
		return "", l.problems
	}
	return name, nil
}

// BuiltIn lists the names of the built-in profiles.
func BuiltIn() []string {
	names, _ := fs.Glob(profiles.Files, "*.yaml") // fails for a bad pattern only
	for i, name := range names {
		names[i] = strings.TrimSuffix(name, ".yaml")
	}
	return names
}

type loader struct {
	lookupEnv func(string) (string, bool)
	problems  Problems
	files     []string
	opened    int
}

func (l *loader) decode(path string, n *node, target any) {
	decoder{l.lookupEnv, &l.problems}.decode(path, n, reflect.ValueOf(target).Elem())
}

func (l *loader) layers(input Input) (tree *node, sources []string) {
	tree = &node{kind: mapNode}
	for _, ref := range input.Profiles {
		source := locate(ref, ".")
		sources = append(sources, source)
		tree = merge(tree, l.layer(source, position{}, nil))
	}
	for _, assignment := range input.Set {
		if layer := parseSet(assignment, &l.problems); layer != nil {
			tree = merge(tree, layer)
		}
	}
	return tree, sources
}

// locate returns a built-in name as it is, and a path as an absolute one.
func locate(ref, dir string) string {
	if slices.Contains(BuiltIn(), ref) {
		return ref
	}
	if !filepath.IsAbs(ref) {
		ref = filepath.Join(dir, ref)
	}
	if absolute, err := filepath.Abs(ref); err == nil {
		return absolute
	}
	return ref
}

// layer returns one profile merged over those that it extends. After a problem it returns what it could read.
func (l *loader) layer(source string, namedAt position, chain []string) *node {
	tree := &node{kind: mapNode}
	if slices.Contains(chain, source) {
		l.problems.add(namedAt, "extends goes in a circle: %s", strings.Join(append(chain, source), " -> "))
		return tree
	}
	if l.opened++; l.opened > maxLayers {
		l.problems.add(position{}, "more than %d profiles are merged; extend fewer", maxLayers)
		return tree
	}
	data, err := l.read(source)
	if err != nil {
		l.problems.add(namedAt, "%v", err)
		return tree
	}
	own := parse(displayName(source), data, &l.problems)
	if own == nil {
		return tree
	}
	if version := own.find("apiVersion"); version == nil {
		l.problems.add(position{source: own.at.source}, "apiVersion is missing; a profile begins with \"apiVersion: %s\"", APIVersion)
		return tree
	} else if version.text != APIVersion {
		l.problems.add(version.at, "apiVersion is %q; this version of devstack reads %q", version.text, APIVersion)
		return tree
	}

	if list := own.find(extendsKey); list != nil {
		var parents []string
		l.decode(extendsKey, list, &parents)
		for i, parent := range parents {
			tree = merge(tree, l.layer(locate(parent, filepath.Dir(source)), list.items[i].at, append(chain, source)))
		}
	}
	return merge(tree, own.without(extendsKey))
}

func (l *loader) read(source string) ([]byte, error) {
	if slices.Contains(BuiltIn(), source) {
		return profiles.Files.ReadFile(source + ".yaml")
	}
	name := displayName(source)
	file, err := os.Open(source)
	if errors.Is(err, fs.ErrNotExist) {
		if filepath.Ext(source) == "" {
			return nil, fmt.Errorf("%s is neither a file nor a built-in profile; %s", name, suggest(filepath.Base(source), BuiltIn()))
		}
		return nil, fmt.Errorf("there is no profile file %s", name)
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s is over the limit of 1 MiB for a profile", name)
	}
	// One file reached by two paths is one project.
	if target, err := filepath.EvalSymlinks(source); err == nil && !slices.Contains(l.files, target) {
		l.files = append(l.files, target)
	}
	return data, nil
}

// displayName shortens a path below the working folder.
func displayName(source string) string {
	if dir, err := os.Getwd(); err == nil {
		if relative, err := filepath.Rel(dir, source); err == nil && filepath.IsLocal(relative) {
			return relative
		}
	}
	return source
}
