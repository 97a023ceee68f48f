package client_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"meshd/api"
	"meshd/client"
)

func ExampleClient_Work() {
	c, stop := exampleMesh()
	defer stop()
	ctx, drain := context.WithCancel(context.Background())

	drained := make(chan error)
	go func() {
		options := client.WorkerOptions{Name: "shouter", Caps: []string{"shout"}, Slots: 2}
		drained <- c.Work(ctx, options, func(a *client.Attempt) ([]byte, error) {
			// Work that takes long must stop when a.Context() ends.
			if len(a.Payload) == 0 {
				return nil, client.Fail(api.OutcomeFatal, errors.New("nothing to shout"))
			}
			return bytes.ToUpper(a.Payload), nil
		})
	}()

	for _, payload := range []string{"hello", ""} {
		id := must(c.AddTask(ctx, api.NewTask{Payload: payload, Needs: []string{"shout"}}))
		task := must(c.WaitTasks(ctx, client.WaitOptions{Wait: client.Forever}, id))[0]
		fmt.Printf("%s: result %q, error %q\n", task.State, task.Result, task.Attempts[0].Error)
	}
	drain()
	fmt.Println("drained:", <-drained == nil)
	// Output:
	// done: result "HELLO", error ""
	// dead: result "", error "nothing to shout"
	// drained: true
}
