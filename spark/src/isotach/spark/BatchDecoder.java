package isotach.spark;

import java.nio.ByteBuffer;
import org.apache.spark.sql.execution.vectorized.OnHeapColumnVector;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnarBatch;

/** Unpacks frames into the vectors that Spark's own Parquet reader fills, for which its generated code is quickest. */
final class BatchDecoder {
  final ColumnarBatch batch;
  private final OnHeapColumnVector[] columns;
  private final OnHeapColumnVector textNumbers = new OnHeapColumnVector(0, DataTypes.IntegerType);

  BatchDecoder(StructType schema) {
    columns = OnHeapColumnVector.allocateColumns(1, schema);
    batch = new ColumnarBatch(columns);
  }

  /** Fills the batch, and returns the number of its rows. */
  int decode(ByteBuffer frame) {
    int rows = frame.getInt();
    for (OnHeapColumnVector column : columns) {
      column.reset();
      column.reserve(rows);
      int bitmapBytes = frame.getInt();
      int bitmap = skip(frame, bitmapBytes);
      if (column.dataType().equals(DataTypes.StringType)) {
        decodeTexts(frame, column, rows);
      } else {
        decodeNumbers(frame, column, rows);
      }
      for (int i = 0; i < bitmapBytes; i++) {
        for (int nulls = ~frame.get(bitmap + i) & 0xff; nulls != 0; nulls &= nulls - 1) {
          int row = 8 * i + Integer.numberOfTrailingZeros(nulls);
          if (row < rows) {
            column.putNull(row);
          }
        }
      }
    }
    batch.setNumRows(rows);
    return rows;
  }

  /** Returns where the bytes that it skips start. */
  private static int skip(ByteBuffer frame, int bytes) {
    int start = frame.position();
    frame.position(start + bytes);
    return start;
  }

  /** The values either come with the lengths of their runs, or repeat in a cycle until there are enough. */
  private static void decodeNumbers(ByteBuffer frame, OnHeapColumnVector column, int rows) {
    DataType type = column.dataType();
    int count = frame.getInt();
    int runs = frame.getInt();
    int width = type.defaultSize();
    int values = skip(frame, count * width);
    boolean isDouble = type.equals(DataTypes.DoubleType);
    for (int run = 0, row = 0; run < runs; run++) {
      int length = frame.getInt();
      if (isDouble) {
        column.putDoubles(row, length, frame.getDouble(values + run * width));
      } else if (width == Long.BYTES) {
        column.putLongs(row, length, frame.getLong(values + run * width));
      } else {
        column.putInts(row, length, frame.getInt(values + run * width));
      }
      row += length;
    }
    boolean isFloat = type.equals(DataTypes.FloatType);
    for (int row = 0; runs == 0 && row < rows; row += count) {
      int length = Math.min(count, rows - row);
      if (isFloat) {
        column.putFloats(row, length, frame.array(), values);
      } else if (isDouble) {
        column.putDoubles(row, length, frame.array(), values);
      } else if (width == Long.BYTES) {
        column.putLongs(row, length, frame.array(), values);
      } else {
        column.putInts(row, length, frame.array(), values);
      }
    }
  }

  private void decodeTexts(ByteBuffer frame, OnHeapColumnVector column, int rows) {
    int[] starts = new int[frame.getInt()];
    int[] lengths = new int[starts.length];
    for (int i = 0; i < starts.length; i++) {
      lengths[i] = frame.getInt();
      starts[i] = column.arrayData().appendBytes(lengths[i], frame.array(), skip(frame, lengths[i]));
    }
    textNumbers.reserve(rows);
    decodeNumbers(frame, textNumbers, rows);
    for (int row = 0; row < rows; row++) {
      column.putArray(row, starts[textNumbers.getInt(row)], lengths[textNumbers.getInt(row)]);
    }
  }
}
