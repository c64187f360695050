package httpapi

import (
	_ "embed"
	"html/template"
	"net/http"

	"github.com/baton-go/baton/internal/jsonschema"
	"github.com/baton-go/baton/internal/web"
)

const docsPath = "/_baton/docs"

//go:embed docs.html
var docsHTML string

var docsPage = template.Must(template.New("docs").Funcs(template.FuncMap{"fields": jsonschema.Fields}).Parse(docsHTML))

// A section is the operations of one aggregate or view.
type section struct {
	Name       string
	Operations []*operation
}

func (a *api) serveDocs(w http.ResponseWriter) {
	d := a.document()
	var sections []section
	for _, o := range d.operations {
		if len(sections) == 0 || sections[len(sections)-1].Name != o.Tags[0] {
			sections = append(sections, section{Name: o.Tags[0]})
		}
		last := &sections[len(sections)-1]
		last.Operations = append(last.Operations, o)
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'")
	web.LimitWrite(w)
	_ = docsPage.Execute(w, struct { // it fails only if the client has gone
		Document *document
		Sections []section
	}{d, sections})
}
