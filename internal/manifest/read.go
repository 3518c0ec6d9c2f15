// Package manifest reads Kubernetes objects from files, folders and kustomizations, and finds the images in them.
package manifest

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"devstack/internal/problem"
	"devstack/internal/textfile"
)

// MaxFileMiB is the limit for one manifest or values file. The largest bundles of CRDs have a tenth of it.
const MaxFileMiB = 64

// Object is a Kubernetes object and where it was written.
type Object struct {
	*unstructured.Unstructured
	At problem.Position
}

// Read returns the objects in a file, or in the YAML and JSON files in and below a folder. namedAt is where the path
// was written.
func Read(path string, namedAt problem.Position, problems *problem.List) []Object {
	known := len(*problems)
	var objects []Object
	for _, file := range files(path, namedAt, problems) {
		if data, err := textfile.Read(file, MaxFileMiB); err != nil {
			problems.Add(namedAt, "%v", err)
		} else {
			objects = append(objects, Parse(problem.In(file), data, problems)...)
		}
	}
	if len(objects) == 0 && len(*problems) == known {
		problems.Add(namedAt, "%s has no Kubernetes object in it; of a folder, the .yaml, .yml and .json files are read", problem.In(path))
	}
	return objects
}

func files(path string, namedAt problem.Position, problems *problem.List) []string {
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		problems.Add(namedAt, "there is no file or folder %s", problem.In(path))
		return nil
	} else if err != nil || !info.IsDir() {
		return []string{path}
	}
	var found []string
	// The last separator makes it follow a link to the folder.
	err := filepath.WalkDir(path+string(filepath.Separator), func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case filepath.Clean(file) != path && strings.HasPrefix(entry.Name(), "."):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case entry.IsDir():
			if field := otherFormat(file); field != "" {
				problems.Add(namedAt, "%s is not plain manifests; give it a workload with %s", problem.In(filepath.Clean(file)), field)
				return fs.SkipDir
			}
		case isManifest(file):
			found = append(found, file)
		case entry.Type()&fs.ModeSymlink != 0:
			if info, err := os.Stat(file); err == nil && info.IsDir() {
				problems.Add(namedAt, "%s is a link to a folder, which is not followed; list it by itself, from outside this folder", problem.In(file))
			}
		}
		return nil
	})
	if err != nil {
		problems.Add(namedAt, "%v", err)
	}
	return found
}

func isManifest(path string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
}

func otherFormat(dir string) (field string) {
	for _, mark := range [][2]string{{"Chart.yaml", "helm"}, {"kustomization.yaml", "kustomize"}, {"kustomization.yml", "kustomize"}} {
		if _, err := os.Stat(filepath.Join(dir, mark[0])); err == nil {
			return mark[1]
		}
	}
	return ""
}

// Parse returns the objects in YAML or JSON documents. Each document that is neither empty nor an object is a problem.
func Parse(source problem.Position, data []byte, problems *problem.List) []Object {
	return newReader(source, problems, false).objects(data)
}

// ParseGenerated is Parse for a tool's output, whose lines and columns would mean nothing to the user.
func ParseGenerated(source problem.Position, data []byte, problems *problem.List) []Object {
	return newReader(source, problems, true).objects(data)
}

// Values returns the maps in a Helm values file, one for each document.
func Values(source problem.Position, data []byte, problems *problem.List) []map[string]any {
	var all []map[string]any
	r := newReader(source, problems, false)
	r.documents(data, func(document *yaml.Node) {
		if values, isMap := r.value(document, nil, "", 0).(map[string]any); isMap {
			all = append(all, values)
		} else {
			r.problem(document, "values are a map, such as replicaCount: 2")
		}
	})
	return all
}

func (r *reader) objects(data []byte) []Object {
	var objects []Object
	r.documents(data, func(document *yaml.Node) { objects = append(objects, r.object(document)...) })
	return objects
}

var syntaxError = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)

func (r *reader) documents(data []byte, visit func(*yaml.Node)) {
	text, ok := textfile.Decode(r.source, data, r.problems)
	if !ok {
		return
	}
	r.budget = len(text) + maxAliasValues
	known := len(*r.problems)
	for decoder := yaml.NewDecoder(strings.NewReader(text)); !r.overLimit; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			r.syntaxProblem(text, err)
			break
		}
		if len(document.Content) > 0 && document.Content[0].ShortTag() != nullTag {
			visit(document.Content[0])
		}
	}
	// Only as a cause, since block text may rightly begin with one.
	if len(*r.problems) > known {
		textfile.NoBreakSpace(r.source, text, r.problems)
	}
}

func (r *reader) syntaxProblem(text string, err error) {
	at, message := r.source, err.Error()
	if parts := syntaxError.FindStringSubmatch(message); parts != nil {
		line, _ := strconv.Atoi(parts[1])
		message = parts[2]
		if lines := strings.Split(text, "\n"); !r.generated && line > 0 && line <= len(lines) {
			// The parser names no column, so this is where the line's text begins.
			at = at.At(line, 1+len(lines[line-1])-len(strings.TrimLeft(lines[line-1], " ")))
		}
	}
	if !r.generated && strings.Contains(text, "{{") {
		message += "; manifests are not templates, and a chart belongs under helm"
	}
	r.problems.Add(at, "not valid YAML: %s", message)
}
