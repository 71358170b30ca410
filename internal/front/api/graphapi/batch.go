package graphapi

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/api"
)

// Step is one change of a batch.
type Step struct {
	Action string `json:"action" enum:"follow,unfollow,block,unblock,mute,unmute,private,public,approve,reject,withdraw"`
	Act
}

// Applied is what came of a batch.
type Applied struct {
	Results []Result `json:"results" doc:"One for each change, in order"`
	Failed  int      `json:"failed" doc:"How many of them have an error"`
}

// Pending reports whether any change is stored, but not yet published.
func (a Applied) Pending() bool { return slices.ContainsFunc(a.Results, Result.Pending) }

// Result is what came of a [Step].
type Result struct {
	Outcome
	Error *Failure `json:"error,omitempty"`
}

// Failure is the error that a [Step] would have had on its own.
type Failure struct {
	Kind    string `json:"kind" doc:"As in the error of a request"`
	Reason  string `json:"reason,omitempty" doc:"As in the error of a request"`
	Message string `json:"message"`
}

// ReadBatch gathers a batch, and stops at the first step too many.
func ReadBatch(steps iter.Seq2[Step, error]) (batch []Step, _ error) {
	for step, err := range steps {
		if err != nil {
			return nil, err
		} else if len(batch) == graph.MaxBatch {
			return nil, fault.Newf(fault.ErrTooLarge, "a batch has at most %d changes, and nothing was stored; split it, or use import", graph.MaxBatch)
		}
		batch = append(batch, step)
	}
	return batch, nil
}

// Apply makes a batch of changes in order. A key, if not empty, makes it safe to repeat. An
// error that comes after the batch has begun carries the report.
func (s *Service) Apply(ctx context.Context, name, key string, batch []Step) (_ Applied, err error) {
	changes := make([]graph.Change, len(batch))
	for i, step := range batch {
		id := ""
		if key != "" {
			id = fmt.Sprintf("%s\n%d", key, i) // No header has a line break, so this is no other request's key.
		}
		if step.Action == "" {
			return Applied{}, fault.Invalidf(`change %d: "action" is missing; give one, such as "follow" (nothing was stored)`, i)
		}
		if changes[i], err = s.changeOf(id, api.Word[graph.Action](step.Action), step.Act); err != nil {
			return Applied{}, fmt.Errorf("change %d: %w (nothing was stored)", i, err)
		}
	}
	results, err := s.db.Graph(name).ApplyEach(ctx, changes...)
	if results == nil {
		return Applied{}, err
	}
	applied := Applied{Results: make([]Result, len(results))}
	for i, r := range results {
		applied.Results[i].Outcome = outcomeOf(r.Outcome)
		if r.Err != nil {
			applied.Results[i].Error = &Failure{fault.Classify(r.Err).Name, Reason(r.Err), r.Err.Error()}
			applied.Failed++
		}
	}
	return api.WithReport(applied, err)
}
