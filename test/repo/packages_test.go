package repo_test

import (
	"go/doc"
	"go/parser"
	"go/token"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// notPublic matches the packages that are no part of the library.
var notPublic = regexp.MustCompile(`^/(cmd|examples|scripts|test)/|/internal/`)

// The examples of these cannot have an output to check: they need a server, or a test's T.
var withoutOutput = []string{
	"/broker/kafka", "/broker/nats", "/broker/pulsar", "/broker/rabbitmq", "/store/postgres",
	"/batontest", "/broker/drivertest", "/store/storetest",
}

func TestEveryPublicPackageHasADocCommentAndAnExample(t *testing.T) {
	for _, line := range list(t, "-f", "{{.ImportPath}} {{.Name}} {{.Doc}}", "./...") {
		path, rest, _ := strings.Cut(strings.TrimPrefix(line, module), " ")
		name, comment, _ := strings.Cut(rest, " ")
		if notPublic.MatchString(path) {
			continue
		}
		if !strings.HasPrefix(comment, "Package "+name+" ") {
			t.Errorf("%s has no doc comment", module+path)
		}
		examples := examplesIn(t, root+path)
		isRun := func(e *doc.Example) bool { return e.Output != "" }
		if len(examples) == 0 {
			t.Errorf("%s has no example", module+path)
		} else if !slices.ContainsFunc(examples, isRun) && !slices.Contains(withoutOutput, path) {
			t.Errorf("%s has no example with an output, so none is run", module+path)
		}
	}
}

func examplesIn(t *testing.T, folder string) (examples []*doc.Example) {
	names, err := filepath.Glob(folder + "/*_test.go")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range names {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		examples = append(examples, doc.Examples(file)...)
	}
	return examples
}
