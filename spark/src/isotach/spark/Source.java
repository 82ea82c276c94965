package isotach.spark;

import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Matcher;
import org.apache.spark.sql.connector.catalog.Table;
import org.apache.spark.sql.connector.catalog.TableProvider;
import org.apache.spark.sql.connector.expressions.Transform;
import org.apache.spark.sql.sources.DataSourceRegister;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;

/** The format "isotach". Spark makes one for each load and save. */
public final class Source implements TableProvider, DataSourceRegister {
  /** The table whose schema Spark has asked for. Loading it again might find another snapshot. */
  private ReadableTable loaded;

  @Override
  public String shortName() {
    return "isotach";
  }

  @Override
  public boolean supportsExternalMetadata() {
    return true;
  }

  @Override
  public StructType inferSchema(CaseInsensitiveStringMap options) {
    loaded = load(lowerCased(options), null);
    return loaded.schema();
  }

  @Override
  public Table getTable(StructType schema, Transform[] partitioning, Map<String, String> properties) {
    Map<String, String> options = lowerCased(properties);
    if (loaded != null) {
      return loaded;
    } else if (options.containsKey("variables") || options.containsKey("request")) {
      return load(options, schema);
    }
    return new WritableTable(new Gateways(options), options, schema);
  }

  static Map<String, String> lowerCased(Map<String, String> given) {
    Map<String, String> options = new HashMap<>();
    given.forEach((name, value) -> options.put(name.toLowerCase(Locale.ROOT), value));
    options.values().removeIf(value -> value == null);
    return options;
  }

  private static ReadableTable load(Map<String, String> options, StructType schema) {
    Gateways gateways = new Gateways(options);
    for (String key : new String[] {"points", "areas", "trajectory"}) {
      options.computeIfPresent(key, Source::withFile);
    }
    ObjectNode command = Json.object().putPOJO("options", options);
    command.set("schema", schema == null ? null : Json.of(schema));
    return new ReadableTable(gateways, gateways.ask("load", command));
  }

  /** Reads a file of places here, since a gateway sees none of the driver's files. */
  private static String withFile(String key, String text) {
    String path = text.trim().replaceFirst("^~(?=/)", Matcher.quoteReplacement(System.getProperty("user.home")));
    if (!new File(path).isFile() && !path.matches("(?i)[^\\[{].*(\\.csv|json|\\.wkt)")) {
      return text;
    }
    try {
      byte[] data = Files.readAllBytes(new File(path).toPath());
      Charset encoding = data.length > 0 && (data[0] & 0xfe) == 0xfe ? StandardCharsets.UTF_16 : StandardCharsets.UTF_8;
      return Json.object().put("text", encoding.newDecoder().decode(ByteBuffer.wrap(data)).toString().replaceFirst("^\uFEFF", "")).toString();
    } catch (CharacterCodingException e) {
      throw Refusal.invalid(key, path + " is not UTF-8: save the file as UTF-8");
    } catch (IOException e) {
      throw Refusal.invalid(key, "cannot read the file " + path + ": " + e);
    }
  }
}
