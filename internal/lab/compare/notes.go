package compare

import (
	"context"
	"strings"
)

// notePrefix starts the key of a fact from the middle of a scenario.
const notePrefix = "earlier, "

func isNote(key string) bool { return strings.HasPrefix(key, notePrefix) }

// notes keeps the facts whose keys match a pattern. A scenario can then undo what the managers
// disagree about, which the one that takes over would rightly write to.
func notes(pattern string) Step {
	return Step{
		Name: "noting " + pattern,
		Do: func(ctx context.Context, w *World) error {
			facts, err := w.Facts(ctx)
			for key, value := range facts {
				if !isNote(key) && matches(pattern, key) {
					w.notes[notePrefix+key] = value
				}
			}
			return err
		},
	}
}
