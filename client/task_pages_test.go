package client

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"meshd/api"
)

func clientOfPages(t *testing.T, pageAfter func(after string) string) *Client {
	t.Helper()
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(api.HeaderMesh, "mesh")
		page := pageAfter(r.URL.Query().Get("after"))
		if page == "" {
			w.WriteHeader(http.StatusNotFound)
			page = `{"code":"not_found","detail":"no such page"}`
		}
		fmt.Fprintln(w, page)
	}))
	t.Cleanup(node.Close)
	caller, err := New(Config{Addrs: []string{node.Listener.Addr().String()}, Secret: "a secret for this test alone"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(caller.Close)
	return caller
}

func TestTasksFollowsPagesWhereverTheirNextIs(t *testing.T) {
	for want, pages := range map[string]map[string]string{
		"a b":         {"": `{"tasks":[{"id":"a"}],"next":"a"}`, "a": `{"tasks":[{"id":"b"}]}`},
		"c d":         {"": `{"next" : "c","tasks":[{"id":"c"}]}`, "c": `{"tasks":[{"id":"d"}]}`},
		"e":           {"": `{"tasks":[{"id":"e","attempts":[{"labels":{"next":"x"}}]}]}`},
		"f not_found": {"": `{"tasks":[{"id":"f"}],"next":"f"}`},
	} {
		var got []string
		for task, err := range clientOfPages(t, func(after string) string { return pages[after] }).Tasks(t.Context(), TaskOptions{}) {
			if err != nil {
				got = append(got, string(api.CodeOf(err)))
			} else {
				got = append(got, string(task.ID))
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTasksAsksForAPageWhileTheLastIsInUse(t *testing.T) {
	asked := make(chan string, 2)
	caller := clientOfPages(t, func(after string) string {
		asked <- after
		return `{"tasks":[{"id":"a"}],"next":"a"}`
	})
	for _, err := range caller.Tasks(t.Context(), TaskOptions{}) {
		if err != nil {
			t.Fatal(err)
		}
		if first, second := <-asked, <-asked; first != "" || second != "a" {
			t.Errorf("it asked for the pages after %q and %q", first, second)
		}
		break
	}
}
