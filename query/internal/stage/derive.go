package stage

import (
	"slices"

	"isotach/internal/small"
	"isotach/query/expr"
)

// deriveStage evaluates an expression cell by cell.
type deriveStage struct {
	text       string
	program    *expr.Bound
	operands   []Stage
	conversion conversion
	// leading is the operand whose stored fields say which rows a table has.
	leading int
}

// newDeriveStage makes the stages of an expression, given those of its inputs.
func newDeriveStage(text string, program *expr.Bound, inputs []Stage, leading Stage, change conversion) (Stage, error) {
	s := &deriveStage{text: text, program: program, conversion: change}
	for i, operand := range program.Operands() {
		next := inputs[operand.Input]
		if operand.Derivative != "" {
			var err error
			if next, err = newDerivative(operand, inputs, leading); err != nil {
				return nil, err
			}
		}
		if s.operands = append(s.operands, next); next == leading || operand.Derivative != "" && !slices.Contains(s.operands, leading) {
			s.leading = i
		}
	}
	return s, nil
}

func (s *deriveStage) String() string  { return "derive " + s.text }
func (s *deriveStage) Inputs() []Stage { return s.operands }

func (s *deriveStage) Cost(inputs Cost) Cost { return inputs }

func (s *deriveStage) Prepare(j *Job, want Selection) (Kernel, error) {
	k := &deriveKernel{s, make([]Kernel, len(s.operands))}
	for i, operand := range s.operands {
		var err error
		if k.kernels[i], err = operand.Prepare(j, want); err != nil {
			return nil, err
		}
	}
	return k, nil
}

type deriveKernel struct {
	*deriveStage
	kernels []Kernel
}

func (k *deriveKernel) MarkStored(rows []bool) { k.kernels[k.leading].MarkStored(rows) }

func (k *deriveKernel) Eval(w *Worker, chunk int, dst []float32) error {
	n := len(dst)
	values := w.Borrow(len(k.kernels) * n)
	for i, operand := range k.kernels {
		if err := w.Eval(operand, chunk, values[i*n:][:n]); err != nil {
			return err
		}
	}
	operands := small.Resize(&w.operands, len(k.kernels))
	for i := range operands {
		operands[i] = values[i*n:][:n]
	}
	k.program.Eval(&w.expression, operands, dst)
	k.conversion.Apply(dst)
	return nil
}
