package client_test

import (
	"context"
	"errors"
	"fmt"

	"meshd/api"
	"meshd/client"
)

func ExampleClient_AddTasks() {
	c, stop := exampleMesh()
	defer stop()
	ctx := context.Background()

	ids := must(c.AddTasks(ctx, api.AddTasksRequest{Tasks: []api.NewTask{
		{Name: "build", Payload: "make", Needs: []string{"linux"}},
		{Name: "test", Payload: "make test", After: []string{"build"}},
	}}))
	for task, err := range c.Tasks(ctx, client.TaskOptions{}) {
		fmt.Println(task.Name, "is", task.State, err)
	}
	_, err := c.WaitTasks(ctx, client.WaitOptions{}, ids...)
	fmt.Println("pending:", errors.Is(err, api.CodeBusy))

	if err := c.CancelTask(ctx, ids[0]); err != nil {
		panic(err)
	}
	for _, task := range must(c.WaitTasks(ctx, client.WaitOptions{Wait: client.Forever}, ids...)) {
		fmt.Println(task.Name, "is", task.State)
	}
	// Output:
	// build is ready <nil>
	// test is blocked <nil>
	// pending: true
	// build is cancelled
	// test is skipped
}
