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
	Tables     []*table      `msgpack:"b"`
	Shares     []*share      `msgpack:"p"`
}

// share is one node's share of one cluster. In Factors, a Var is an
// index into Vars.
type share struct {
	Cluster    int         `msgpack:"c"`
	Algorithms []Algorithm `msgpack:"a"`
	Shape      shape       `msgpack:"s"`
	Vars       []heldVar   `msgpack:"v"` // the node's own, then those it must know of
	Own        int         `msgpack:"o"`
	Factors    []factor    `msgpack:"f"` // those that touch the node's own variables
	Neighbours []int       `msgpack:"n"`
	Tree       treePlace   `msgpack:"t"`
	// Passes are DPOP's one, or the subproblems.
	Passes []pass `msgpack:"p,omitempty"`
	// NextHop is the neighbour by which to reach each node.
	NextHop map[int]int `msgpack:"h,omitempty"`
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
	listed []map[Domain]int   // for each node, where its part lists a domain
	tables []map[*table]int32 // likewise, from 1
}

// draft is a share being written.
type draft struct {
	*share
	node  int
	local map[Var]Var
}

// cut adds a share to the part of each node that holds some of the cluster.
func (c *cutter) cut(cl cluster, common share, trees []*tree) {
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
	span(drafts)
	if len(trees) > 0 {
		distances := route(drafts)
		for _, t := range trees {
			c.copyTree(t, drafts, distances)
		}
	}
}

func (c *cutter) copyFactor(f factor, drafts map[int]*draft) {
	var nodes []int
	for _, v := range f.Scope {
		nodes = insert(nodes, c.holder[v])
	}
	for _, node := range nodes {
		d, copied := drafts[node], f
		copied.Scope = c.localiseAll(d, f.Scope)
		copied.TableAt = c.listTable(node, f.table)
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

func (c *cutter) listTable(node int, t *table) int32 {
	if t != nil && c.tables[node][t] == 0 {
		c.parts[node].Tables = append(c.parts[node].Tables, t)
		c.tables[node][t] = int32(len(c.parts[node].Tables))
	}
	return c.tables[node][t]
}

func (c *cutter) copyTree(t *tree, drafts map[int]*draft, distances map[[2]int]int) {
	buckets, climbs, longest := map[int][]bucket{}, make(map[Var]int, len(t.buckets)), 0
	for _, b := range t.buckets {
		node := c.holder[b.Var]
		for i := range b.Children {
			below := &b.Children[i]
			below.Node = c.holder[below.Var]
			climbs[b.Var] = max(climbs[b.Var], climbs[below.Var]+distances[[2]int{node, below.Node}])
		}
		if len(b.Context) > 0 {
			b.ParentNode = c.holder[b.Context[len(b.Context)-1]]
		}
		buckets[node], longest = append(buckets[node], b), max(longest, climbs[b.Var])
	}
	for node, d := range drafts {
		d.Passes = append(d.Passes, pass{Buckets: buckets[node], Exchanges: 2 * longest})
	}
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

// spread walks the nodes breadth first from one, along edges between neighbours.
func spread(drafts map[int]*draft, root int, reach func(node, from, depth int)) {
	order, depth := []int{root}, map[int]int{root: 0}
	for ; len(order) > 0; order = order[1:] {
		for _, node := range drafts[order[0]].Neighbours {
			if _, reached := depth[node]; !reached {
				depth[node], order = depth[order[0]]+1, append(order, node)
				reach(node, order[0], depth[node])
			}
		}
	}
}

// span joins the nodes in a spanning tree.
func span(drafts map[int]*draft) {
	root, height := slices.Min(slices.Collect(maps.Keys(drafts))), 0
	drafts[root].Tree.Parent = noNode
	spread(drafts, root, func(node, from, depth int) {
		drafts[node].Tree.Parent, height = from, depth
		drafts[from].Tree.Children = append(drafts[from].Tree.Children, node)
	})
	for _, d := range drafts {
		d.Tree.Height = height
	}
}

// route sets the next hops, and returns how many lie between each two nodes.
func route(drafts map[int]*draft) (distances map[[2]int]int) {
	distances = map[[2]int]int{}
	for _, d := range drafts {
		d.NextHop = map[int]int{}
	}
	for target := range drafts {
		spread(drafts, target, func(node, from, depth int) {
			drafts[node].NextHop[target], distances[[2]int{node, target}] = from, depth
		})
	}
	return distances
}

// insert adds to a sorted set.
func insert(set []int, item int) []int {
	if at, found := slices.BinarySearch(set, item); !found {
		return slices.Insert(set, at, item)
	}
	return set
}
