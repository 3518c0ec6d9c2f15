package stack

import (
	"errors"
	"fmt"

	"devstack/internal/kube"
	"devstack/internal/record"
	"devstack/internal/render"
)

// placesFile has where the last up that succeeded found each object, for one that has since left the user's files.
// It names files on the host, so it is not among the record's RecoverableFiles.
const placesFile = "places.json"

func (r *Running) savePlaces(sources render.Set) error {
	if places := sources.Places(); len(places) > 0 {
		return record.SaveFile(r.rec, placesFile, places)
	}
	return r.rec.WriteFile(placesFile, nil)
}

// withPlace adds to a failure that is about one object where the user's files declare that.
func (r *Running) withPlace(failure error, sources render.Set) error {
	about, known := errors.AsType[kube.ObjectError](failure)
	if !known {
		return failure
	}
	if place := sources.Places()[about.Ref.String()]; place != "" {
		return fmt.Errorf("%w\n%s is declared at %s", failure, about.Ref, place)
	}
	if earlier, _ := record.LoadFile[map[string]string](r.rec, placesFile); earlier != nil && (*earlier)[about.Ref.String()] != "" {
		return fmt.Errorf("%w\n%s was declared at %s", failure, about.Ref, (*earlier)[about.Ref.String()])
	}
	return failure
}
