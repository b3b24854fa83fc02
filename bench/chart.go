package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

// chart draws the plain drain as an SVG file.
func (all results) chart(file string) error {
	const row, label, longest = 24, 190, 430
	drains := slices.DeleteFunc(measurements(), func(m measurement) bool { return m.name != "drain" })
	var top float64
	for _, m := range drains {
		top = max(top, all.median(m.String()).Value)
	}
	var svg strings.Builder
	fmt.Fprintf(&svg,
		`<svg xmlns="http://www.w3.org/2000/svg" width="690" height="%d" font-family="sans-serif" font-size="13">`+
			"\n", row*(len(drains)+2))
	fmt.Fprintf(&svg,
		`<rect width="100%%" height="100%%" fill="#fff"/>`+
			`<text x="%d" y="22" font-weight="bold">Messages drained a second</text>`+"\n", label)
	colours := map[string]string{
		acktable: "#2563eb", bare: "#cbd5e1", river: "#d97706", watermill: "#d97706", watermillBlob: "#d97706",
	}
	for i, m := range drains {
		value, y := all.median(m.String()).Value, row*i+36
		width := value / top * longest
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s on %s</text>`, label-8, y+13, m.system, m.database)
		fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%.0f" height="17" fill="%s"/>`,
			label, y, width, colours[m.system])
		fmt.Fprintf(&svg, `<text x="%.0f" y="%d">%.1fk</text>`+"\n", label+width+6, y+13, value/1000)
	}
	return os.WriteFile(file, []byte(svg.String()+"</svg>\n"), 0o644)
}
