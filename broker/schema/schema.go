package schema

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"parallax/internal/fault"
	"parallax/internal/wire/pb"
)

// The limits of one topic's schemas. They follow from those of a metadata commit.
const (
	// MaxSize is the most bytes in a schema's definition and properties, encoded.
	MaxSize = 180 << 10
	// MaxVersions counts the retired ones too.
	MaxVersions = 1000
)

// ErrInvalid is in the chain of every error about a schema that is malformed in itself.
var ErrInvalid = fault.New(fault.IncompatibleSchema, "invalid schema")

// Schema describes a message's payload. Its parts are shared, and never changed.
type Schema struct {
	Type       pb.Schema_Type
	Data       []byte // the definition; empty for a primitive
	Properties map[string]string
}

// FromWire reads a command's schema. An absent one is of type None, which is raw bytes.
func FromWire(s *pb.Schema) Schema {
	properties := map[string]string{}
	for _, pair := range s.GetProperties() {
		properties[pair.GetKey()] = pair.GetValue()
	}
	return Schema{s.GetType(), s.GetSchemaData(), properties}
}

// Wire returns the schema as a command carries it.
func (s Schema) Wire(name string) *pb.Schema {
	out := &pb.Schema{Name: &name, Type: &s.Type, SchemaData: append([]byte{}, s.Data...)}
	for _, key := range slices.Sorted(maps.Keys(s.Properties)) {
		out.Properties = append(out.Properties, &pb.KeyValue{Key: &key, Value: new(s.Properties[key])})
	}
	return out
}

func (s Schema) size() int {
	const pairOverhead = 12 // tags and lengths
	size := len(s.Data)
	for key, value := range s.Properties {
		size += len(key) + len(value) + pairOverhead
	}
	return size
}

// typeNames spells the types, by their numbers, as Pulsar's REST API does.
var typeNames = []string{
	"NONE", "STRING", "JSON", "PROTOBUF", "AVRO", "BOOLEAN", "INT8", "INT16", "INT32", "INT64", "FLOAT", "DOUBLE",
	"DATE", "TIME", "TIMESTAMP", "KEY_VALUE", "INSTANT", "LOCAL_DATE", "LOCAL_TIME", "LOCAL_DATE_TIME", "PROTOBUF_NATIVE",
}

// TypeName returns a type's name in the REST API.
func TypeName(t pb.Schema_Type) string {
	if t < 0 || int(t) >= len(typeNames) {
		return t.String()
	}
	return typeNames[t]
}

// parseType undoes TypeName. BYTES is another name for NONE.
func parseType(name string) (pb.Schema_Type, error) {
	switch i := slices.Index(typeNames, name); {
	case i >= 0:
		return pb.Schema_Type(i), nil
	case name == "BYTES":
		return pb.Schema_None, nil
	case name == "EXTERNAL":
		return pb.Schema_External, nil
	}
	return 0, fmt.Errorf("%w: its type %.40q is none of BYTES, %s", ErrInvalid, name, strings.Join(typeNames, ", "))
}

// fingerprint is the same for two schemas that differ only in their spelling.
// It is stored, and compared between regions.
type fingerprint string

const fingerprintSize = 16

// definition is a parsed schema of one type.
type definition interface {
	// essence returns what tells it from the type's other definitions.
	essence() []byte
	// reads returns why it cannot decode what one of its own type wrote, or nil.
	reads(writer definition) error
}

// parsed is a schema that is known to be valid.
type parsed struct {
	Schema
	definition
	id fingerprint
}

func parse(s Schema) (*parsed, error) {
	if size := s.size(); size > MaxSize {
		return nil, fault.New(fault.TooLarge, "a schema of %d bytes is past the limit of %d", size, MaxSize)
	}
	if s.Type == pb.Schema_External {
		return nil, fault.New(fault.Unsupported, "schemas of type EXTERNAL are not supported")
	}
	p, err := parseDefinition(s)
	if err != nil {
		return nil, fmt.Errorf("%w of type %s: %.1000s", ErrInvalid, TypeName(s.Type), err.Error())
	}
	return p, nil
}

func parseDefinition(s Schema) (_ *parsed, err error) {
	p := &parsed{Schema: s}
	switch s.Type {
	case pb.Schema_Avro, pb.Schema_Json, pb.Schema_Protobuf: // all three are defined in Avro's language
		p.definition, err = parseAvro(s.Data)
	case pb.Schema_ProtobufNative:
		p.definition, err = parseProtobuf(s.Data)
	case pb.Schema_KeyValue:
		p.definition, err = parsePair(s)
	default:
		p.definition, err = parsePrimitive(s)
	}
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(append([]byte{byte(s.Type)}, p.essence()...))
	p.id = fingerprint(fmt.Sprintf("%x", sum[:fingerprintSize]))
	return p, nil
}

// canRead is reads for a writer of any type.
func (p *parsed) canRead(writer *parsed) error {
	if p.Type != writer.Type {
		return fmt.Errorf("one is of type %s and the other of type %s", TypeName(p.Type), TypeName(writer.Type))
	}
	return p.reads(writer.definition)
}

// primitive is a type that needs no definition.
type primitive struct {
	charset string // of a string, unless it is UTF-8
}

func parsePrimitive(s Schema) (primitive, error) {
	switch {
	case s.Type < 0 || int(s.Type) >= len(typeNames):
		return primitive{}, fmt.Errorf("a topic can have only the types %s", strings.Join(typeNames, ", "))
	case len(s.Data) > 0 && string(s.Data) != "null": // which is how the Python client spells none
		return primitive{}, fmt.Errorf("the type takes no definition, but has %.40q", s.Data)
	}
	if charset := strings.ToUpper(s.Properties["__charset"]); s.Type == pb.Schema_String && charset != "UTF-8" {
		return primitive{charset}, nil
	}
	return primitive{}, nil
}

func (p primitive) essence() []byte { return []byte(p.charset) }

func (primitive) reads(definition) error { return nil }

// mustJSON encodes what came from JSON, or is made of strings.
func mustJSON(v any) []byte {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return text
}
