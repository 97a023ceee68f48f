package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"

	"meshd/api"
)

// taskPages has the mesh make each page while the last is decoded and yielded.
func (c *Client) taskPages(ctx context.Context, path string, options TaskOptions) iter.Seq2[api.Task, error] {
	return func(yield func(api.Task, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		query := options.filters()
		filtered := len(query) > 0
		if options.State != "" {
			query.Set("state", string(options.State))
		}
		if options.Brief {
			query.Set("brief", "true")
		}
		ask := func(after api.TaskID) <-chan fetchedPage {
			query.Set("after", string(after))
			return c.fetchPage(ctx, request{method: http.MethodGet, path: path + "?" + query.Encode(), filtered: filtered})
		}
		for coming := ask(options.After); ; {
			fetched := <-coming
			next := fetched.peekAtNext()
			if next != "" {
				coming = ask(next)
			}
			page, err := fetched.decode()
			if err != nil {
				yield(api.Task{}, err)
				return
			}
			for _, task := range page.Tasks {
				if !yield(task, nil) {
					return
				}
			}
			if page.Next == "" {
				return
			} else if page.Next != next {
				coming = ask(page.Next)
			}
		}
	}
}

// fetchedPage is the JSON of an api.TaskPage.
type fetchedPage struct {
	data []byte
	from string
	err  error
}

func (c *Client) fetchPage(ctx context.Context, r request) <-chan fetchedPage {
	coming := make(chan fetchedPage, 1)
	go func() {
		var page fetchedPage
		page.err = c.retry(ctx, r, func(ctx context.Context, target *node, r request) (err error) {
			page.from = target.addr
			page.data, err = c.fetch(ctx, target, r)
			return err
		})
		coming <- page
	}()
	return coming
}

// peekAtNext reads only the page's end, where a node puts Next. It returns "" if that is not there.
func (p fetchedPage) peekAtNext() api.TaskID {
	var end api.TaskPage
	at := bytes.LastIndex(p.data, []byte(`"next":`))
	if at < 0 || json.Unmarshal(append([]byte("{"), p.data[at:]...), &end) != nil {
		return ""
	}
	return end.Next
}

func (p fetchedPage) decode() (page api.TaskPage, err error) {
	if p.err != nil {
		return page, p.err
	}
	if err := json.Unmarshal(p.data, &page); err != nil {
		return page, fmt.Errorf("the reply of %s: %w", p.from, err)
	}
	return page, nil
}
