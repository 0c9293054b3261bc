package lifecycle

import (
	"context"
	"slices"
	"time"

	"berth.internal/berth/internal/cloud"
	"berth.internal/berth/internal/controller/node"
	"berth.internal/berth/internal/plan"
)

// try decides about Nodes whose instances the batch did not show.
func (s *scope) try(ctx context.Context, missing []*suspect, ready []node.View, witnessed bool) {
	base := plan.Case{Scope: s.name, Witnessed: witnessed}
	var proven, plain []*suspect
	for _, x := range missing {
		if x.answer.Proof != "" || s.Traits.KeepNodes != "" {
			proven = append(proven, x)
		} else {
			plain = append(plain, x)
		}
	}
	s.sentence(ctx, proven, base, true)
	if len(plain) == 0 {
		return
	}

	base.Controls = s.controls(ctx, ready)
	if w, ok := s.Provider.(cloud.Witness); ok && len(ready) == 0 && !witnessed {
		// A failure leaves the scope unwitnessed, which only holds deletions.
		base.Witnessed, _ = w.HasClusterInstance(ctx, s.name)
	}
	if base.Controls.Blind() {
		s.forgetMisses()
	}
	var direct, waiting []*suspect
	for _, x := range plain {
		if s.worthAsking(x, base) {
			direct = append(direct, x)
		} else {
			waiting = append(waiting, x)
		}
	}
	s.sentence(ctx, waiting, base, false)
	if len(direct) == 0 {
		return
	}

	began := time.Now()
	s.ask(ctx, direct, cloud.NeedPower|cloud.NeedDirect)
	ended := time.Now()
	direct = slices.DeleteFunc(direct, func(x *suspect) bool { return x.answer.Outcome != cloud.Absent })
	if len(direct) == 0 {
		return
	}
	// The credentials may have changed in between, so a miss counts only if the Ready
	// Nodes were visible both before and after it.
	base.Controls = s.controls(ctx, ready)
	if base.Controls.Blind() {
		s.forgetMisses()
	}
	for _, x := range direct {
		if !base.Controls.Trusted() {
			break
		}
		if x.LastMiss = began; x.FirstMiss.IsZero() {
			x.FirstMiss = ended
		}
	}
	s.sentence(ctx, direct, base, true)
}

func (s *scope) forgetMisses() {
	for _, x := range s.suspects {
		x.FirstMiss, x.LastMiss = time.Time{}, time.Time{}
	}
}

func (s *scope) caseOf(x *suspect, base plan.Case) plan.Case {
	base.Node, base.Claim, base.Answer, base.Absence = x.Node, x.Claim, x.answer, x.Absence
	return base
}

// worthAsking reports whether a direct look-up, which may cost a call of its own,
// could bring the verdict nearer.
func (s *scope) worthAsking(x *suspect, base plan.Case) bool {
	now := time.Now()
	if !base.Controls.Trusted() || plan.TooYoung(x.Node, x.Seen, s.Traits, now.Add(plan.MissGap)) {
		return false
	}
	if x.FirstMiss.IsZero() {
		return true
	}
	c := s.caseOf(x, base)
	c.LastMiss = now
	verdict := plan.Judge(c, s.Traits, now)
	return verdict.Evidence != "" || verdict.Held.Code != "" && x.LastMiss.Sub(x.FirstMiss) < plan.MissGap
}

// sentence judges suspects. Only evidence from this very pass, fresh, can delete.
func (s *scope) sentence(ctx context.Context, suspects []*suspect, base plan.Case, fresh bool) {
	var condemned []deletion
	for _, x := range suspects {
		verdict := plan.Judge(s.caseOf(x, base), s.Traits, time.Now())
		if verdict.Evidence != "" && fresh {
			condemned = append(condemned, deletion{x, verdict})
			continue
		}
		s.tell(x, plan.Life{Checked: true, Held: verdict.Held})
		if verdict.Held.Code == "" && !x.FirstMiss.IsZero() {
			x.steady = 0
		}
	}
	s.deleteAll(ctx, condemned)
}
