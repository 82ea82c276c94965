// Package access decides who may do what. A front asks the Gate who is calling and puts the Caller into the
// call's context, and the store checks it wherever a dataset is opened. docs/access.md describes the rules.
package access

import (
	"context"
	"fmt"
	"path"
	"slices"
	"sync/atomic"

	"isotach/fault"
)

// Rights are what a token allows. Datasets are named by patterns, in which * stands for any text.
type Rights struct {
	Read []string `yaml:"read,flow,omitempty"`
	// Write covers reading, and all that changes or removes a dataset.
	Write []string `yaml:"write,flow,omitempty"`
	// Export allows jobs that write what may be read to the gateway's destinations.
	Export bool `yaml:"export,omitempty"`
}

func (r *Rights) reads(dataset string) bool { return matches(r.Read, dataset) || r.writes(dataset) }

func (r *Rights) writes(dataset string) bool { return matches(r.Write, dataset) }

func matches(patterns []string, dataset string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		if pattern == "*" {
			return true // also what is no dataset's name, so that the store can say so
		}
		matched, _ := path.Match(pattern, dataset)
		return matched
	})
}

// Caller is the holder of one token, or the public. Nil is the process itself, which may do anything.
type Caller struct {
	name string
	// rights follow the file of tokens, also during a call. They are nil once the token has been withdrawn.
	rights atomic.Pointer[Rights]
}

// NewCaller returns a caller with fixed rights. One without a name has shown no token.
func NewCaller(name string, rights Rights) *Caller {
	c := &Caller{name: name}
	c.rights.Store(&rights)
	return c
}

// Name is that of the caller's token, or "".
func (c *Caller) Name() string {
	if c == nil {
		return ""
	}
	return c.name
}

type callerKey struct{}

// With returns a context in which all is done with the caller's rights.
func With(ctx context.Context, c *Caller) context.Context {
	if c == nil {
		return ctx
	}
	return context.WithValue(ctx, callerKey{}, c)
}

// CallerOf returns who a context works for. Work that outlives its call must carry that on, by With.
func CallerOf(ctx context.Context) *Caller {
	c, _ := ctx.Value(callerKey{}).(*Caller)
	return c
}

// CheckRead refuses a dataset that the caller may not read. Its answer never depends on whether the dataset exists.
func CheckRead(ctx context.Context, dataset string) error {
	return CallerOf(ctx).check("read", dataset, (*Rights).reads)
}

// CheckWrite refuses a dataset that the caller may not create, change or remove.
func CheckWrite(ctx context.Context, dataset string) error {
	return CallerOf(ctx).check("write", dataset, (*Rights).writes)
}

// CheckExport refuses a caller who may not have the gateway write files.
func CheckExport(ctx context.Context) error {
	return CallerOf(ctx).check("export", "", func(r *Rights, _ string) bool { return r.Export })
}

// Readable removes from a list of datasets those that the caller may not read.
func Readable(ctx context.Context, datasets []string) []string {
	return slices.DeleteFunc(datasets, func(dataset string) bool { return CheckRead(ctx, dataset) != nil })
}

func (c *Caller) check(verb, dataset string, allows func(*Rights, string) bool) error {
	if c == nil {
		return nil
	}
	switch rights := c.rights.Load(); {
	case rights == nil:
		return fault.Unauthenticated.Errorf("the token %q has been withdrawn", c.name)
	case allows(rights, dataset):
		return nil
	default:
		return c.refusal(verb, dataset, rights)
	}
}

func (c *Caller) refusal(verb, dataset string, rights *Rights) error {
	if dataset != "" {
		verb += fmt.Sprintf(" dataset %.120q", dataset)
	}
	if c.name == "" {
		return fault.Unauthenticated.Errorf("it takes a token to %s; without one you may read %s", verb, fault.Alternatives(dataset, rights.Read))
	}
	return fault.Forbidden.Errorf("the token %q may not %s; it reads %s and writes %s", c.name, verb,
		fault.Alternatives(dataset, slices.Concat(rights.Read, rights.Write)), fault.Alternatives(dataset, rights.Write))
}
