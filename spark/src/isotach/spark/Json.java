package isotach.spark;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructType;

/** Shorthands for the Jackson that Spark brings. */
final class Json {
  static final ObjectMapper MAPPER = new ObjectMapper();

  private Json() {}

  static ObjectNode object() {
    return MAPPER.createObjectNode();
  }

  static JsonNode of(StructType schema) {
    try {
      return MAPPER.readTree(schema.json());
    } catch (JsonProcessingException e) {
      throw new IllegalStateException(e);
    }
  }

  static StructType schemaOf(JsonNode answer) {
    return (StructType) DataType.fromJson(answer.get("schema").toString());
  }

  static String[] texts(JsonNode list) {
    List<String> texts = new ArrayList<>();
    list.forEach(item -> texts.add(item.asText()));
    return texts.toArray(new String[0]);
  }
}
