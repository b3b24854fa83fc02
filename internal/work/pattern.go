package work

import "context"

type patternKey struct{}

// WithPattern notes the pattern by which a message came to its handler.
func WithPattern(ctx context.Context, pattern string) context.Context {
	return context.WithValue(ctx, patternKey{}, pattern)
}

// Pattern is empty for a handler of one routing key.
func Pattern(ctx context.Context) string {
	pattern, _ := ctx.Value(patternKey{}).(string)
	return pattern
}
