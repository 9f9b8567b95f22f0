package schema

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"parallax/internal/wire/pb"
)

// A KEY_VALUE schema's definition is those of its two sides, each behind its
// length in four bytes. Their types and properties are among its own properties.
var sides = [2]string{"key", "value"}

// noDefinition is the length -1.
const noDefinition = math.MaxUint32

// pair is a KEY_VALUE schema.
type pair struct {
	sides    [2]*parsed
	encoding string // whether the key is in the payload
}

func parsePair(s Schema) (*pair, error) {
	definitions, err := splitPair(s.Data)
	if err != nil {
		return nil, err
	}
	p := &pair{encoding: cmp.Or(s.Properties["kv.encoding.type"], "INLINE")}
	for i, side := range sides {
		if p.sides[i], err = parseSide(side, definitions[i], s.Properties); err != nil {
			return nil, fmt.Errorf("its %s: %w", side, err)
		}
	}
	return p, nil
}

func parseSide(side string, data []byte, properties map[string]string) (_ *parsed, err error) {
	s := Schema{Data: data}
	if s.Type, err = parseType(cmp.Or(properties[side+".schema.type"], "BYTES")); err != nil {
		return nil, err
	}
	if err := json.Unmarshal([]byte(cmp.Or(properties[side+".schema.properties"], "{}")), &s.Properties); err != nil {
		return nil, fmt.Errorf("property %s.schema.properties: %w", side, err)
	}
	return parseDefinition(s)
}

func splitPair(data []byte) (definitions [2][]byte, err error) {
	for i := range definitions {
		if len(data) < 4 {
			return definitions, errors.New("its definition lacks the length of its " + sides[i])
		}
		size := binary.BigEndian.Uint32(data)
		switch data = data[4:]; {
		case size == noDefinition:
		case int64(size) > int64(len(data)):
			return definitions, errors.New("its definition ends inside its " + sides[i])
		default:
			definitions[i], data = data[:size], data[size:]
		}
	}
	return definitions, nil
}

func (p *pair) essence() []byte {
	return fmt.Append(nil, p.sides[0].id, p.sides[1].id, p.encoding)
}

func (p *pair) reads(writer definition) error {
	for i, side := range sides {
		if err := p.sides[i].canRead(writer.(*pair).sides[i]); err != nil {
			return fmt.Errorf("in the %s, %w", side, err)
		}
	}
	return nil
}

// pairText is a KEY_VALUE definition in the REST API, where "" stands for none.
type pairText struct {
	Key   json.RawMessage `json:"key"`
	Value json.RawMessage `json:"value"`
}

const emptyText = `""`

// FromText reads a schema as the REST API spells it.
func FromText(typeName, text string, properties map[string]string) (Schema, error) {
	t, err := parseType(typeName)
	if err != nil || t != pb.Schema_KeyValue {
		return Schema{t, []byte(text), properties}, err
	}
	var both pairText
	if err := json.Unmarshal([]byte(text), &both); err != nil || both.Key == nil || both.Value == nil {
		return Schema{}, fmt.Errorf(`%w of type KEY_VALUE: write its definition as {"key": ..., "value": ...}, with "" for a primitive`, ErrInvalid)
	}
	var data []byte
	for _, side := range [][]byte{both.Key, both.Value} {
		if string(side) == emptyText {
			side = nil
		}
		data = append(binary.BigEndian.AppendUint32(data, uint32(len(side))), side...)
	}
	return Schema{t, data, properties}, nil
}

// Text returns a valid schema's definition as the REST API spells it.
func (s Schema) Text() string {
	if s.Type != pb.Schema_KeyValue {
		return string(s.Data)
	}
	definitions, _ := splitPair(s.Data) // it is valid
	for i, side := range definitions {
		if !json.Valid(side) { // none, or the bytes of another pair
			definitions[i] = mustJSON(string(side))
		}
	}
	return fmt.Sprintf(`{"key":%s,"value":%s}`, definitions[0], definitions[1])
}
