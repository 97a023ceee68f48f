package constraints

import (
	"maps"
	"slices"
	"time"
)

// part is all that one node is told of a problem.
type part struct {
	Node       int           `msgpack:"n"`
	Seed       uint64        `msgpack:"s"`
	TimeLeft   time.Duration `msgpack:"t"`
	MaxRounds  int           `msgpack:"r"`
	StopsStale bool          `msgpack:"l"` // stop when the search stalls
	Domains    [][]int32     `msgpack:"d"`
	Shares     []*share      `msgpack:"p"`
}

// share is one node's share of one cluster. In Factors and Buckets, a Var is an
// index into Vars.
type share struct {
	Cluster    int       `msgpack:"c"`
	Algorithm  Algorithm `msgpack:"a"`
	Shape      shape     `msgpack:"s"`
	Vars       []heldVar `msgpack:"v"` // the node's own, then those it must know of
	Own        int       `msgpack:"o"`
	Factors    []factor  `msgpack:"f"` // those that touch the node's own variables
	Neighbours []int     `msgpack:"n"`
	Tree       treePlace `msgpack:"t"`
	Buckets    []bucket  `msgpack:"b,omitempty"` // of its own variables and their children
	ProofRound int       `msgpack:"p,omitempty"`
}

type heldVar struct {
	ID       Var   `msgpack:"i"`
	Node     int   `msgpack:"n"`
	Domain   int   `msgpack:"d"`
	Start    int32 `msgpack:"s"`
	Watchers []int `msgpack:"w,omitempty"` // other nodes that share a factor with it
}

// treePlace is a node's place in the spanning tree of the nodes that hold a cluster.
type treePlace struct {
	Parent   int   `msgpack:"p"` // noNode at the root
	Children []int `msgpack:"c"`
	Height   int   `msgpack:"h"` // of the whole tree
}

const noNode = -1

// cutter makes the nodes' parts, one cluster at a time.
type cutter struct {
	graph
	holder []int
	start  []int32
	parts  []part
	listed []map[Domain]int // for each node, where its part lists a domain
}

// draft is a share being written.
type draft struct {
	*share
	node  int
	local map[Var]Var
}

// cut adds a share to the part of each node that holds some of the cluster.
func (c *cutter) cut(cl cluster, common share, buckets []bucket) {
	drafts := map[int]*draft{}
	for _, v := range cl.vars {
		node := c.holder[v]
		if drafts[node] == nil {
			s := common
			drafts[node] = &draft{&s, node, map[Var]Var{}}
			c.parts[node].Shares = append(c.parts[node].Shares, &s)
		}
		c.localise(drafts[node], v)
		drafts[node].Own++
	}
	for _, f := range cl.factors {
		c.copyFactor(c.factors[f], drafts)
	}
	for _, b := range buckets {
		c.copyBucket(b, drafts)
	}
	span(drafts)
}

func (c *cutter) copyFactor(f factor, drafts map[int]*draft) {
	var nodes []int
	for _, v := range f.Scope {
		nodes = insert(nodes, c.holder[v])
	}
	for _, node := range nodes {
		d, copied := drafts[node], f
		copied.Scope = c.localiseAll(d, f.Scope)
		d.Factors = append(d.Factors, copied)
		for _, other := range nodes {
			if other == node {
				continue
			}
			d.Neighbours = insert(d.Neighbours, other)
			for _, v := range copied.Scope {
				if int(v) < d.Own {
					d.Vars[v].Watchers = insert(d.Vars[v].Watchers, other)
				}
			}
		}
	}
}

func (c *cutter) copyBucket(b bucket, drafts map[int]*draft) {
	d := drafts[c.holder[b.Var]]
	own := bucket{
		Var: c.localise(d, b.Var), Parent: noVar, Factors: b.Factors,
		Children: c.localiseAll(d, b.Children), Context: c.localiseAll(d, b.Context),
	}
	if b.Parent != noVar {
		own.Parent = c.localise(d, b.Parent)
		if above := drafts[c.holder[b.Parent]]; above != d {
			above.Buckets = append(above.Buckets, bucket{Var: c.localise(above, b.Var), Context: c.localiseAll(above, b.Context)})
		}
	}
	d.Buckets = append(d.Buckets, own)
}

// localise returns a variable's index in a share, adding it if need be.
func (c *cutter) localise(d *draft, v Var) Var {
	if local, known := d.local[v]; known {
		return local
	}
	domain, part := c.variables[v].domain, &c.parts[d.node]
	listed, known := c.listed[d.node][domain]
	if !known {
		listed = len(part.Domains)
		c.listed[d.node][domain] = listed
		part.Domains = append(part.Domains, c.domains[domain])
	}
	d.local[v] = Var(len(d.Vars))
	d.Vars = append(d.Vars, heldVar{ID: v, Node: c.holder[v], Domain: listed, Start: c.start[v]})
	return d.local[v]
}

func (c *cutter) localiseAll(d *draft, vars []Var) []Var {
	local := make([]Var, len(vars))
	for i, v := range vars {
		local[i] = c.localise(d, v)
	}
	return local
}

// span joins the nodes in a breadth-first tree whose edges are all between neighbours.
func span(drafts map[int]*draft) {
	root := slices.Min(slices.Collect(maps.Keys(drafts)))
	drafts[root].Tree.Parent = noNode
	order, depth := []int{root}, map[int]int{root: 0}
	for next := 0; next < len(order); next++ {
		d := drafts[order[next]]
		for _, node := range d.Neighbours {
			if _, reached := depth[node]; !reached {
				depth[node] = depth[d.node] + 1
				drafts[node].Tree.Parent = d.node
				d.Tree.Children = append(d.Tree.Children, node)
				order = append(order, node)
			}
		}
	}
	for _, d := range drafts {
		d.Tree.Height = depth[order[len(order)-1]]
	}
}

// insert adds to a sorted set.
func insert(set []int, item int) []int {
	if at, found := slices.BinarySearch(set, item); !found {
		return slices.Insert(set, at, item)
	}
	return set
}
