package dashboard_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"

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
