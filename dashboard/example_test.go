package dashboard_test

import (
	"context"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"regexp"

	"github.com/acktable/acktable/dashboard"
	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/internal/sandbox"
)

func ExampleNew() {
	eng, _, remove := sandbox.Engine(engine.Config{})
	defer remove()
	var role string // yours comes from the request's session

	pages, err := dashboard.New(eng, dashboard.Config{Authorize: func(*http.Request) dashboard.Access {
		switch role {
		case "operator":
			return dashboard.ReadWrite
		case "developer":
			return dashboard.ReadOnly
		}
		return dashboard.Denied
	}})
	if err != nil {
		panic(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/admin/queues/", http.StripPrefix("/admin/queues", pages))

	for _, role = range []string{"developer", "customer"} {
		reply := httptest.NewRecorder()
		request := httptest.NewRequestWithContext(context.Background(), http.MethodGet, "/admin/queues/", nil)
		mux.ServeHTTP(reply, request)
		fmt.Println(role, reply.Code)
	}
	// Output:
	// developer 200
	// customer 403
}

func ExampleMasks() {
	ctx := context.Background()
	eng, _, remove := sandbox.Engine(engine.Config{})
	defer remove()
	if _, err := eng.Publish(ctx, engine.Raw("orderPaid", `{"OrderNo":"A1","Card":"4111"}`)); err != nil {
		panic(err)
	}

	pages, err := dashboard.New(eng, dashboard.Config{
		Authorize: func(*http.Request) dashboard.Access { return dashboard.ReadOnly },
		Masks: func(*http.Request) *dashboard.Masks { // or nil, for a viewer who may see everything
			return &dashboard.Masks{Body: dashboard.HideFields("Card")} // headers, errors and remarks are hidden whole
		},
	})
	if err != nil {
		panic(err)
	}

	reply := httptest.NewRecorder()
	pages.ServeHTTP(reply, httptest.NewRequestWithContext(ctx, http.MethodGet, "/search?state=waiting", nil))
	fmt.Println(html.UnescapeString(regexp.MustCompile(`\{.*\}`).FindString(reply.Body.String())))
	// Output: {"OrderNo":"A1","Card":"•••"}
}
