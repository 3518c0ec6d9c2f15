package stack

import (
	"context"
	"errors"

	"devstack/internal/cluster"
	"devstack/internal/doctor"
	"devstack/internal/problem"
	"devstack/internal/record"
)

// Doctor says whether this machine, or the external cluster, can run the stack that an up with the request would make.
func (s Stack) Doctor(ctx context.Context, request UpRequest) ([]doctor.Finding, error) {
	rec, _ := s.files.Load() // what is wrong with that is status's to say
	if s.isExternal(request.Context) {
		return s.examineExternal(ctx, request, rec)
	}
	var in rendered
	if rec != nil && len(request.Input.Profiles)+len(request.Input.Set) == 0 {
		in.given = rec.Given
	} else {
		if len(request.Input.Profiles) == 0 {
			request.Input.Profiles = []string{"default"}
		}
		var problems problem.List
		in.given, problems = request.load(request.Input)
		if s.files.Mask.Add(in.given.Variables); len(problems) > 0 {
			return nil, problem.Refused(problems)
		}
	}
	all, err := s.describeProfile(in)
	if err != nil {
		return nil, err
	}
	return s.kind.Examine(ctx, cluster.Request{Given: in.given, Previous: rec, Requirements: all.Requirements()}, s.homeFault()), nil
}

func (s Stack) examineExternal(ctx context.Context, request UpRequest, rec *record.Record) ([]doctor.Finding, error) {
	facts, err := s.external.Examine(ctx, rec, request.Context)
	if err != nil {
		return nil, err
	}
	if facts.HomeFault, request.Yes = s.homeFault(), true; facts.Fault == nil {
		up, err := s.prepareUp(ctx, request)
		if err == nil {
			_, err = s.plan(ctx, up)
		}
		if errors.As(err, new(problem.List)) {
			return nil, err
		} else if err != nil {
			facts.Refusal = errors.New(s.files.Mask.Hide(err.Error()))
		}
	}
	return doctor.ExamineCluster(facts), nil
}

func (s Stack) homeFault() error {
	if err := s.files.Home.CheckPath(); err != nil && !s.Exists() {
		return err
	}
	return s.files.Home.CheckWritable()
}
