package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
)

// newService writes each request's URI and body to posts, and answers with 200 and reply.
func newService(t *testing.T, posts *buffer, reply string) *httptest.Server {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		_, _ = posts.Write([]byte(req.RequestURI + " " + string(body) + "\n"))
		_, _ = io.WriteString(w, reply)
	}))
	t.Cleanup(service.Close)
	return service
}
