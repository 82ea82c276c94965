package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"isotach"
	"isotach/fault"
	"isotach/field"
	"isotach/store"
	"isotach/store/retention"
)

func init() { register("retain", "Show or set how long a dataset keeps its runs.", &retainCommand{}) }

// No flag that decides what expires may come from the environment.
type retainCommand struct {
	target
	Dataset     string   `required:"" env:"-" placeholder:"NAME" help:"The dataset."`
	Lifetime    *string  `env:"-" placeholder:"SPAN" help:"How long a run stays after it was stored, such as 7d; or forever."`
	MapLifetime *string  `env:"-" placeholder:"SPAN" help:"A shorter lifetime for the map layout; or forever."`
	MinReward   *string  `env:"-" placeholder:"SPAN" help:"What is added to both lifetimes for a run that is not being read."`
	MaxReward   *string  `env:"-" placeholder:"SPAN" help:"The most that reads can add."`
	Period      *string  `env:"-" placeholder:"SPAN" help:"The span over which reads are counted. The default is 1d."`
	Steepness   *float64 `env:"-" placeholder:"A" help:"How quickly rising use nears the greatest reward. The default is 1."`
	Reset       bool     `env:"-" help:"Start from the default, under which nothing expires, and not from the present policy."`
	Yes         bool     `env:"-" help:"Do not ask first if the new policy takes runs or maps at once."`
	JSON        bool     `help:"Print the policy as JSON, with spans in seconds."`
}

func (*retainCommand) Help() string {
	return `A run has lifetime - age + reward left, and goes at zero. What no flag names stays as it is. Gateways apply the
policy in the background, and "isotach expire" does so at once.

Examples:

  isotach retain --store data --dataset ens
  isotach retain --store data --dataset ens --lifetime 14d --map-lifetime 3d --max-reward 30d
  isotach retain --store data --dataset ens --reset`
}

func (c *retainCommand) Run(ctx context.Context) error {
	b, err := c.open(ctx, mustExist)
	if err != nil {
		return err
	}
	defer b.Close()
	look := store.ExpireOptions{DryRun: true}
	if c.Reset { // it needs no record of reads, and so also works if one is damaged
		look.Suppose = &retention.Policy{}
	}
	now, err := b.Expire(ctx, c.Dataset, look)
	if err != nil {
		return err
	}
	policy, err := c.edit(now.Policy)
	if err == nil && (c.Reset || policy != now.Policy) {
		policy, err = c.set(ctx, b, policy)
	}
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(policy)
	}
	fmt.Printf("%s: %s\n", c.Dataset, policy)
	if now.Pinned > 0 {
		fmt.Printf("pinned: %d of %s\n", now.Pinned, count(now.Runs, "run"))
	}
	return nil
}

func (c *retainCommand) edit(p retention.Policy) (_ retention.Policy, err error) {
	for _, flag := range []struct {
		name  string
		text  *string
		value *field.Seconds
	}{
		{"--lifetime", c.Lifetime, &p.Lifetime},
		{"--map-lifetime", c.MapLifetime, &p.MapLifetime},
		{"--min-reward", c.MinReward, &p.MinReward},
		{"--max-reward", c.MaxReward, &p.MaxReward},
		{"--period", c.Period, &p.Period},
	} {
		if flag.text != nil {
			if *flag.value, err = parsePolicySpan(flag.name, *flag.text); err != nil {
				return p, err
			}
		}
	}
	// Without a reward, clear the steepness and the period, which may be left over from an earlier policy.
	if !p.Adaptive() {
		if p.Steepness = 0; c.Period == nil {
			p.Period = 0
		}
	}
	if c.Steepness != nil {
		if p.Steepness = *c.Steepness; p.Steepness == 0 {
			return p, fault.Invalid.Keyf("--steepness", "it must be above 0")
		}
	}
	if !p.Expires() && c.MinReward == nil && c.MaxReward == nil && c.Period == nil && c.Steepness == nil {
		p = retention.Policy{}
	}
	return p.Complete()
}

func parsePolicySpan(flag, text string) (field.Seconds, error) {
	isLifetime, isReward := strings.HasSuffix(flag, "lifetime"), strings.HasSuffix(flag, "reward")
	if text = strings.ToLower(strings.TrimSpace(text)); isLifetime && text == "forever" || isReward && text == "0" {
		return 0, nil
	}
	// Elsewhere a bare number counts hours. Here, one that meant days would lose data.
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		return 0, fault.Invalid.Keyf(flag, "%q has no unit: write it like 30d or 36h", text)
	}
	span, err := field.ParseSeconds(text)
	if err != nil || span < 0 || span == 0 && !isReward {
		hint := ""
		if isLifetime {
			hint = ", or forever"
		}
		return 0, fault.Invalid.Keyf(flag, "%q is not a span of time above zero: write it like 30d, 36h or 90m (minutes)%s", text, hint)
	}
	return span, nil
}

func (c *retainCommand) set(ctx context.Context, b isotach.Client, policy retention.Policy) (retention.Policy, error) {
	if !c.Yes {
		then, err := b.Expire(ctx, c.Dataset, store.ExpireOptions{DryRun: true, Suppose: &policy})
		if err == nil && len(then.Verdicts) > 0 {
			err = confirm(ctx, fmt.Sprintf("let expiry take from %s at once %s", c.Dataset, summariseFates(then)))
		}
		if err != nil {
			return policy, err
		}
	}
	return b.SetPolicy(ctx, c.Dataset, policy)
}
