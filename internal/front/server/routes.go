package server

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/front/auth"
)

// reply is how huma takes a JSON body.
type reply[T any] struct{ Body T }

// route adds an operation that must answer within requestTimeout.
func route[In, Out any](s *Server, op huma.Operation, handle func(context.Context, *In) (Out, error)) {
	untimedRoute(s, op, func(ctx context.Context, in *In) (Out, error) {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		return handle(ctx, in)
	})
}

func untimedRoute[In, Out any](s *Server, op huma.Operation, handle func(context.Context, *In) (Out, error)) {
	huma.Register(s.api, op, func(ctx context.Context, in *In) (*reply[Out], error) {
		out, err := handle(ctx, in)
		// The reply to a change is small, and must not be refused once that has been made.
		if err == nil && accessOf(&op) == auth.Read {
			err = chargeForReply(ctx, out)
		}
		if err != nil {
			return nil, s.fail(op.OperationID, err)
		}
		return &reply[Out]{out}, nil
	})
}

// leased is a reply that others cannot have until it is released, such as a consumer group's delivery.
type leased interface{ Release(context.Context) }

// chargeForReply takes the memory to encode a reply, and releases one that is refused it.
func chargeForReply[Out any](ctx context.Context, out Out) error {
	err := budget.Of(ctx).Meter().Await(ctx, int64(replyBytes(out)))
	if lease, ok := any(out).(leased); ok && err != nil {
		lease.Release(ctx)
	}
	return err
}

// exchanging is a pointer to an input that embeds an [Exchange].
type exchanging[In any] interface {
	*In
	exchange() *Exchange
}

func (e *Exchange) exchange() *Exchange { return e }

// longRoute adds an operation that has no body, and takes as long as the data needs.
func longRoute[In, Out any, P exchanging[In]](s *Server, op huma.Operation, handle func(context.Context, *In) (Out, error)) {
	untimedRoute(s, op, func(ctx context.Context, in *In) (out Out, err error) {
		e := P(in).exchange()
		if err := e.refuseBody(); err != nil {
			return out, err
		}
		defer e.allowAnyTime()()
		return handle(ctx, in)
	})
}

const required, optional = true, false

// objectRoute is route for an operation whose body is one JSON object.
func objectRoute[In, Body, Out any, P exchanging[In]](s *Server, op huma.Operation, needed bool, handle func(context.Context, *In, Body) (Out, error)) {
	route(s, op, func(ctx context.Context, in *In) (out Out, err error) {
		body, err := readObject[Body](P(in).exchange(), needed)
		if err != nil {
			return out, err
		}
		return handle(ctx, in, body)
	})
	s.describeBody(op, needed, jsonContent(schemaOf[Body](s.api)))
}

// describeBody comes after an operation is added, since huma reads any body that it knows of by then.
func (s *Server) describeBody(op huma.Operation, needed bool, content map[string]*huma.MediaType) {
	for _, added := range operationsOf(s.api.OpenAPI().Paths[op.Path]) {
		if added.Method == op.Method {
			added.RequestBody = &huma.RequestBody{Required: needed, Content: content}
		}
	}
}

// statusReply is a reply whose status is the handler's choice.
type statusReply[T any] struct {
	Status int
	Body   T
}

// publishingRoute adds a POST that answers 202 if its change is stored, but not yet published.
func publishingRoute[In any, Out interface{ Pending() bool }](s *Server, op huma.Operation, body map[string]*huma.MediaType, handle func(context.Context, *In) (Out, error)) {
	huma.Register(s.api, op, func(ctx context.Context, in *In) (*statusReply[Out], error) {
		out, err := handle(ctx, in)
		if err != nil {
			return nil, s.fail(op.OperationID, err)
		} else if out.Pending() {
			return &statusReply[Out]{http.StatusAccepted, out}, nil
		}
		return &statusReply[Out]{http.StatusOK, out}, nil
	})
	s.describeBody(op, required, body)
	s.api.OpenAPI().Paths[op.Path].Post.Responses["202"] = &huma.Response{Description: "Stored, but not yet shown by every read", Content: jsonContent(schemaOf[Out](s.api))}
}
