package server

import (
	"context"
	"net/http"
	"time"

	"meshd/api"
)

type inboxInput struct {
	Skill string `query:"skill" maxLength:"256"`
}

type decisionsInput struct {
	After api.TaskID `query:"after" maxLength:"256" doc:"The next of the page before"`
}

type feedbackInput struct {
	Period int64 `query:"period_ms" default:"86400000" minimum:"60000" maximum:"31536000000" doc:"The length of a period"`
}

func (r *routes) registerQuestions() {
	route(r, operation("ask", http.MethodPost, "/v1/questions", "Ask a person; wait for the answer as for any task's result"),
		func(ctx context.Context, in *tracedWrite[api.AskRequest]) (api.IDReply, error) {
			id, err := r.Store.Ask(ctx, in.requestID(), in.Body)
			return api.IDReply{ID: id}, err
		})
	route(r, operation("inbox", http.MethodGet, "/v1/questions", "List up to 1,000 open questions, the most urgent first"),
		func(ctx context.Context, in *inboxInput) ([]api.Question, error) { return r.Store.Inbox(ctx, in.Skill) })
	route(r, operation("get-question", http.MethodGet, "/v1/questions/{id}", "Read a question, and the task that it is about"),
		func(ctx context.Context, in *taskInput) (api.Question, error) { return r.Store.Question(ctx, in.ID) })
	route(r, operation("answer", http.MethodPost, "/v1/questions/{id}/answer", "Answer a question; conflict if it is closed"),
		func(ctx context.Context, in *taskWrite[api.AnswerRequest]) (api.Question, error) {
			return r.Store.Answer(ctx, in.requestID(), in.ID, in.Body)
		})
	route(r, operation("escalate-task", http.MethodPost, "/v1/tasks/{id}/escalate", "Have a task go to a person when its attempt ends"),
		func(ctx context.Context, in *taskWrite[api.EscalateRequest]) (api.Empty, error) {
			return api.Empty{}, r.Store.Escalate(ctx, in.requestID(), in.ID, in.Body)
		})
	route(r, operation("list-decisions", http.MethodGet, "/v1/feedback", "Read a page of the questions that have ended"),
		func(ctx context.Context, in *decisionsInput) (api.DecisionPage, error) {
			return r.Store.Decisions(ctx, in.After)
		})
	route(r, operation("sum-up-feedback", http.MethodGet, "/v1/feedback/summary", "Sum up the decisions by period, capability and variant"),
		func(ctx context.Context, in *feedbackInput) ([]api.FeedbackFigures, error) {
			return r.Store.Feedback(ctx, time.Duration(in.Period)*time.Millisecond)
		})
}
