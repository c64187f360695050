package batontest_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/baton-go/baton"
	"github.com/baton-go/baton/batontest"
)

type (
	line[N any] struct {
		Count N `json:"count"`
	}
	placed[N any] struct {
		Lines []line[N]            `json:"lines"`
		Notes map[string]time.Time `json:"notes"`
		Next  *placed[N]           `json:"next"`
	}
	v1          = placed[int32]
	withoutNote struct {
		Lines []line[int32] `json:"lines"`
	}
	withField struct {
		v1
		Coupon string `json:"coupon"`
	}
)

// shop is an app with one event, of type E, and one command, of type C.
func shop[E, C any](event string, options ...baton.Option) *baton.App {
	app := baton.NewApp("shop")
	order := baton.NewAggregate[struct{}](app, "order")
	baton.DefineEvent(order, event, func(*struct{}, E) {}, options...)
	baton.DefineCommand(order, "place", func(*baton.Decision, struct{}, C) error { return nil })
	return app
}

func checkSchema(t *testing.T, app *baton.App, file, update string, phrases ...string) {
	t.Helper()
	t.Setenv("BATON_UPDATE_SCHEMA", update)
	expect(t, func(t testing.TB) { batontest.CheckSchema(t, app, file) }, phrases...)
}

func recorded(t *testing.T) (file string) {
	t.Helper()
	file = filepath.Join(t.TempDir(), "testdata", "schema.json")
	checkSchema(t, shop[v1, v1]("placed"), file, "1")
	return file
}

func upcast[From any]() []baton.Option {
	return []baton.Option{baton.Revision(2), baton.Upcast(1, func(From) line[string] { return line[string]{} })}
}

func TestAChangeThatBreaksStoredEventsIsNeverRecorded(t *testing.T) {
	file := recorded(t)
	for phrase, app := range map[string]*baton.App{
		`the field "notes" is gone`:                            shop[withoutNote, v1]("placed"),
		`the field "lines[].count" was int32 and is now int16`: shop[placed[int16], v1]("placed"),
		`was int32 and is now uint64`:                          shop[placed[uint64], v1]("placed"),
		`was int32 and is now string`:                          shop[placed[string], v1]("placed"),
		`add baton.Formerly("placed")`:                         shop[v1, v1]("ordered"),
		`does not know the field "notes"`:                      shop[line[string], v1]("placed", upcast[withoutNote]()...),
		`does not get through its upcasters`:                   shop[line[int], v1]("placed", upcast[v1]()...),
	} {
		checkSchema(t, app, file, "1", "breaks stored events", phrase)
	}
	checkSchema(t, shop[v1, v1]("placed"), file, "")
}

func TestASafeChangeIsRecordedAndThenBinds(t *testing.T) {
	for phrase, app := range map[string]*baton.App{
		`the field "coupon" is gone`: shop[withField, v1]("placed"),
		`was int64 and is now int32`: shop[placed[int64], v1]("placed"),
		`"ordered" of order`:         shop[v1, v1]("ordered", baton.Formerly("placed")),
		`cannot go back to 1`:        shop[line[string], v1]("placed", upcast[v1]()...),
	} {
		file := recorded(t)
		checkSchema(t, app, file, "", "the change is safe")
		checkSchema(t, app, file, "1")
		checkSchema(t, app, file, "")
		checkSchema(t, shop[v1, v1]("placed"), file, "", phrase)
	}
}

func TestOldNamesAndRevisionsStayInTheSchema(t *testing.T) {
	file, formerly := recorded(t), baton.Formerly("placed")
	checkSchema(t, shop[line[string], v1]("ordered", append(upcast[v1](), formerly)...), file, "1")
	checkSchema(t, shop[line[string], v1]("ordered", upcast[v1]()...), file, "1", `"placed" of order: it is gone`)
	checkSchema(t, shop[line[string], v1]("ordered", append(upcast[withoutNote](), formerly)...), file, "1", "revision 1 does not get through")
}

func TestABrokenCommandNeedsConsent(t *testing.T) {
	file, app := recorded(t), shop[v1, withoutNote]("placed")
	checkSchema(t, app, file, "", `command "place" of order: the field "notes" is gone`)
	checkSchema(t, app, file, "1")
	checkSchema(t, app, file, "")
}

func TestTheSchemaFileMayBeSavedAnyWay(t *testing.T) {
	file, app := recorded(t), shop[v1, v1]("placed")
	checkSchema(t, app, file+".absent", "", "there is no", "BATON_UPDATE_SCHEMA=1")
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	for content, phrases := range map[string][]string{
		"\uFEFF" + string(bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n"))): nil,
		string(data[:len(data)/2]): {"cannot be read as a schema"},
	} {
		if err := os.WriteFile(file, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
		checkSchema(t, app, file, "1", phrases...)
	}
}
