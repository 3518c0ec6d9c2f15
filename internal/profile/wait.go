package profile

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"k8s.io/client-go/util/jsonpath"
)

// Goal is what a Wait's For asks of its object. With neither Condition nor Path, the object must only exist.
type Goal struct {
	Condition string
	Path      *jsonpath.JSONPath
	// Value is the condition's status, or the path's value. For a path, nothing means any.
	Value string
}

// Goal parses For.
func (w Wait) Goal() (Goal, error) {
	form, rest, _ := strings.Cut(w.For, "=")
	switch {
	case w.For == "create":
		return Goal{}, nil
	case form == "condition" && rest != "" && rest[0] != '=':
		condition, status, _ := strings.Cut(rest, "=")
		return Goal{Condition: condition, Value: cmp.Or(status, "True")}, nil
	case form == "jsonpath":
		// In a shell the path has quotes around it, and people copy those too.
		rest = strings.TrimLeft(rest, `'"`)
		end := strings.Index(rest, "}")
		value, hasValue := strings.CutPrefix(strings.TrimLeft(rest[end+1:], `'"`), "=")
		goal := Goal{Path: jsonpath.New("").AllowMissingKeys(true), Value: value}
		if !strings.HasPrefix(rest, "{") || end < 0 || !hasValue && value != "" {
			return Goal{}, errors.New("write it as jsonpath={.status.phase}=Ready")
		}
		return goal, goal.Path.Parse(rest[:end+1])
	}
	return Goal{}, fmt.Errorf("%q is none of condition=Ready, jsonpath={.status.phase}=Ready and create", w.For)
}

func (r resolver) wait(path string, w *Wait, namespace string) {
	if _, err := w.Goal(); err != nil {
		r.problem(path+".for", "%v", err)
	}
	if kind, name, _ := strings.Cut(w.Object, "/"); kind == "" || name == "" || strings.Contains(name, "/") {
		r.problem(path+".object", "must be KIND/NAME, such as deployment/app")
	}
	if w.Namespace != "" {
		r.namespace(path+".namespace", w.Namespace)
	}
	w.Namespace = cmp.Or(w.Namespace, namespace)
}
