package client_test

import (
	"context"
	"errors"
	"fmt"
	"os"

	"meshd/api"
	"meshd/client"
	"meshd/peer"
)

// exampleMesh starts a throw-away node. A program would use client.New(client.Config{}).
func exampleMesh() (c *client.Client, stop func()) {
	const secret = "only for this example"
	dir := must(os.MkdirTemp("", "meshd-example-"))
	node := must(peer.Start(context.Background(), peer.Config{Listen: "127.0.0.1:0", DataDir: dir, ConfigDir: dir, Secret: secret}))
	return must(client.New(client.Config{Addrs: []string{node.Addr()}, Secret: secret})), func() {
		node.Kill()
		_ = os.RemoveAll(dir)
	}
}

func ExampleClient_Lock() {
	c, stop := exampleMesh()
	defer stop()
	ctx := context.Background()

	lock, err := c.Lock(ctx, "release-bot", "deploy/prod", "schema")
	if err != nil {
		panic(err)
	}
	// Work under lock.Context(), and show lock.Fence() to whatever the lock protects.
	fmt.Println("fence", lock.Fence(), "cancelled:", lock.Context().Err() != nil)
	fmt.Println("released:", lock.Release(ctx) == nil)
	// Output:
	// fence 1 cancelled: false
	// released: true
}

func ExampleLease_Acquire() {
	c, stop := exampleMesh()
	defer stop()
	ctx := context.Background()

	for _, owner := range []string{"coder", "reviewer"} {
		lease := must(c.NewLease(ctx, client.LeaseOptions{Owner: owner}))
		defer func() { _ = lease.Close(ctx) }()
		_, err := lease.Acquire(ctx, client.LockOptions{Names: []string{"schema"}})
		if problem, ok := errors.AsType[*api.Error](err); ok && problem.Code == api.CodeBusy {
			fmt.Println(owner, "must wait for", problem.Blockers[0].Owner)
		}
	}
	// Output: reviewer must wait for coder
}

func ExampleClient_Claim() {
	c, stop := exampleMesh()
	defer stop()
	ctx := context.Background()

	// For real files, client.FileNames("src") gives the names.
	must(c.Claim(ctx, client.ClaimOptions{Owner: "coder", Names: []string{"files/shop/src/**"}, PID: os.Getpid()}))
	_, err := c.Claim(ctx, client.ClaimOptions{Owner: "tester", Names: []string{"files/shop/src/a.go"}})
	fmt.Println("busy:", errors.Is(err, api.CodeBusy))
	fmt.Println("released:", must(c.Unclaim(ctx, api.UnclaimRequest{Owner: "coder"}))[0].Names)
	// Output:
	// busy: true
	// released: [files/shop/src/**]
}

func ExampleClient_Watch() {
	c, stop := exampleMesh()
	defer stop()
	ctx := context.Background()

	version := must(c.Put(ctx, "stock", []byte("1"), client.WriteOptions{}))
	for range 2 {
		_, _, err := c.Add(ctx, "stock", -1, client.WriteOptions{Min: new(int64(0))})
		fmt.Println("reserved:", err == nil)
	}
	for change, err := range c.Watch(ctx, "stock", api.EventIndex(version)+1) {
		fmt.Println(change.Key, "became", change.Value, err)
		break
	}
	// Output:
	// reserved: true
	// reserved: false
	// stock became 0 <nil>
}
