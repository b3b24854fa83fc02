package dashboard

import (
	"encoding/json"
	"slices"
	"strings"
)

// HideFields returns a mask for JSON that hides the values of the named fields, in any case and at any depth.
// Any other text is hidden whole, and so is JSON that is only a string or a number, which has no field to go by.
func HideFields(names ...string) func(text string) string {
	names = slices.Clone(names)
	return func(text string) string {
		if !json.Valid([]byte(text)) || !strings.ContainsAny(strings.TrimSpace(text)[:1], "{[") {
			return Hidden
		}
		var shown strings.Builder
		tokens, copied := json.NewDecoder(strings.NewReader(text)), 0
		tokens.UseNumber()
		for token, err := tokens.Token(); err == nil; token, err = tokens.Token() {
			name, isText := token.(string)
			end := int(tokens.InputOffset())
			if !isText || !strings.HasPrefix(strings.TrimSpace(text[end:]), ":") ||
				!slices.ContainsFunc(names, func(hidden string) bool { return strings.EqualFold(hidden, name) }) {
				continue
			}
			if tokens.Decode(new(json.RawMessage)) != nil {
				return Hidden
			}
			shown.WriteString(text[copied:end] + `:"` + Hidden + `"`)
			copied = int(tokens.InputOffset())
		}
		return shown.String() + text[copied:]
	}
}
